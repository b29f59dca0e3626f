analyzer_sources += files('placeholder.c')
