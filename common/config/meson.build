common_sources += files('events.c', 'generic.c', 'kernel.c', 'model.c', 'settings.c')
cc.has_header('perfmon/pfmlib_perf_event.h', required: true) # model.c loads libpfm4 when it is needed
