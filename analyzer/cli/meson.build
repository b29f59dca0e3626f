analyzer_sources += files('json_values.c', 'memory.c', 'number.c', 'options.c', 'terminal.c', 'text.c')
