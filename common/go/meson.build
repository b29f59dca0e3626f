common_sources += files('moduledata.c', 'pclntab.c', 'types.c', 'words.c')
common_sources += files('body.c', 'emit.c', 'route.c', 'runtime.c', 'arch' / cpu / 'code.c')
