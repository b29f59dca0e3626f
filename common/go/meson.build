common_sources += files('fips.c', 'moduledata.c', 'pclntab.c', 'types.c', 'words.c')
common_sources += files('body.c', 'emit.c', 'route.c', 'runtime.c', 'arch' / cpu / 'code.c')
