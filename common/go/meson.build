common_sources += files('moduledata.c', 'pclntab.c', 'words.c')
