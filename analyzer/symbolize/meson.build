analyzer_sources += files('module_names.c', 'plt.c', 'symbol_map.c', 'symbolize.c')
