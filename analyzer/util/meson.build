util_sources = files('agents.c', 'memory.c', 'number.c', 'procfs.c', 'terminal.c', 'text.c')
