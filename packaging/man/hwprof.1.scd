hwprof(1)

# NAME

hwprof - find where a program spends its time and memory, and why calls are slow

# SYNOPSIS

*hwprof* _COMMAND_ [_OPTIONS_] ...++
*hwprof* _PID_|_PATH_...

# DESCRIPTION

hwprof profiles an unmodified program in C, C\+\+, Rust or Go, with no rebuild
and no root. Given no function's name, it samples stacks, on and off the CPU.
Given names, it measures each call of those functions, through the library
*libhwprof.so*; see *hwprof*(7). It starts a command or attaches to a running
process, and reads recordings, finished or live. Reports need none of the
profiled binaries.

*hwprof* _PATH_ is the same as *hwprof report* _PATH_. Every command has *--help*,
and *hwprof --version* prints the version.

A _PID_ stands for that process and its descendants: those that run, those that
start later and those that have ended. *--no-children* and *--program* narrow it.

# COMMANDS

; @COMMANDS@

# ENVIRONMENT

*hwprof record* and *hwprof attach* also read the variables of *hwprof*(7).

*HWPROF_DEBUG_PATH*
	More folders to search for debug files, separated by colons.

*HWPROF_LIBRARY*
	The path of libhwprof.so, if it is not where it was built or installed.

*XDG_CACHE_HOME*
	The index of a large program is kept in the folder hwprof there, by default
	in ~/.cache. It may be deleted at any time.

*COLUMNS*
	The width that tables are fitted to, in a pipe too.

*NO_COLOR*
	Turns colour off. There is none unless the output is a terminal.

# EXIT STATUS

*0*
	Done.

*1*
	A regression past *--fail-above*, or a function that it could not check.

*2*
	Bad usage or input.

*hwprof record* exits as its command did.

# EXAMPLES

See where a program spends its time, on and off the CPU:

```
hwprof record -- ./app
```

Measure one function, and print the report:

```
hwprof record -f parse_request -- ./app
```

The same without the launcher, as in a service's unit:

```
LD_PRELOAD=libhwprof.so HWPROF_FUNCS=parse_request ./app
hwprof report
```

Measure a running server and its children for ten seconds:

```
hwprof record -p PID -f parse_request -d 10s
```

Find why some of its calls are slow:

```
hwprof why parse_request -p PID
```

# SEE ALSO

*hwprof*(7), *hwprof*(3), *perf-stat*(1)
