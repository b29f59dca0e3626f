preload_sources += files('placeholder.c')
