analyzer_sources += files('memory.c', 'number.c', 'options.c', 'terminal.c', 'text.c')
