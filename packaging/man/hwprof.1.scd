hwprof(1)

# NAME

hwprof - count time, context switches and hardware events in named functions

# SYNOPSIS

*hwprof* _COMMAND_ [_OPTIONS_] ...++
*hwprof* _PATH_...

# DESCRIPTION

hwprof measures functions of an unmodified program, with no rebuild and no root.
The library *libhwprof.so* is preloaded into the program and writes a recording
for each process; see *hwprof*(7). This program starts such runs, attaches to
processes that are already running, and reads recordings, finished or live. Reports need none of the profiled binaries.

*hwprof* _PATH_ is the same as *hwprof report* _PATH_. Every command has *--help*,
and *hwprof --version* prints the version.

A _PID_ stands for that process and its descendants: those that run, those that
start later and those that have ended. *--no-children* and *--program* narrow it.

# COMMANDS

; @COMMANDS@

# ENVIRONMENT

*HWPROF_LIBRARY*
	The path of libhwprof.so, if it is not where it was built or installed.

*NO_COLOR*
	Turns colour off. There is none unless the output is a terminal.

# EXIT STATUS

*0*
	Done.

*1*
	A regression past *--fail-above*.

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

# SEE ALSO

*hwprof*(7), *hwprof*(3), *perf-stat*(1)
