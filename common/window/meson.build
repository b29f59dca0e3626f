# The library compiles these itself, with the probe's flags.
window_sources = files('command.c', 'gap.c', 'observe.c')
common_sources += window_sources
