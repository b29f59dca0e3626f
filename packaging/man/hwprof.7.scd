hwprof(7)

# NAME

hwprof - the settings, events and selectors of libhwprof.so

# SYNOPSIS

*LD_PRELOAD=libhwprof.so HWPROF_FUNCS=*_SELECTORS_ _PROGRAM_

# DESCRIPTION

The library patches the selected functions in memory and counts events in each
of their calls. Each process writes one recording, which can be read at any
time: while the process runs, and after it was killed. *hwprof*(1) reads it.

The library starts one more process for a run, *hwprof-monitor*, which must lie
in the same folder. It plans the patches and reads the counters of open calls,
and leaves with the run's last process.

The library writes only to standard error, in lines that begin "hwprof:". A bad
setting never stops the program, and a function that cannot be patched safely
is skipped, with its reason. A setuid program cannot be preloaded. Nor can a
static one or one on musl, which *hwprof-record*(1) and *hwprof-attach*(1)
measure through *hwprof-injector* and *libhwprof-injected.so*, in the same folder.

# ENVIRONMENT

*HWPROF_FUNCS*
	Selectors, separated by commas. *@*_FILE_ reads one a line, with # comments.

*HWPROF_ARGS*
	Arguments and results to keep with each call, separated by semicolons, as
	in *put:arg1/s;get:retval*. The recording then holds the program's data.
	See *hwprof-slowest*(1).

*HWPROF_EVENTS*
	Up to 15 events, separated by commas; see *EVENTS*. The default is
	context-switches, cycles, cache-misses, branch-misses, instructions and
	cpu-time-ns.

*HWPROF_OUTPUT*
	A file or a directory; the default is hwprof.%p.hwp. %p is the pid, %e the
	program and %h the host. Files have mode 0600.

*HWPROF_RING*
	The most that per-call records take; 0 keeps totals only. The default is
	3.5M, which holds about 260,000 calls, and more for a process with hundreds of
	threads. A busy program has all of it written to disk twice a minute.

*HWPROF_KEEP_ENDED*
	The limit on the files of a run's ended children: a size such as 20M, a
	number of children, or *all*. The default is 64 children in 512M. Past it,
	the oldest are folded into hwprof.ended._PID_.hwp, which keeps all their
	figures but the per-call records.

*HWPROF_STACKS*
	Takes native stacks for *all* calls, for one in _N_, or for those slower than
	a duration such as 2ms.

*HWPROF_HEAP*
	1 samples allocations with their stacks, and follows each to its free. See
	*hwprof-heap*(1).

*HWPROF_BUDGET*
	The overhead to stay under, such as 2%. Only some calls of hot functions are
	then measured, and totals become estimates. A function that is named exactly
	keeps its exact count. Others may lose their probes, and short-lived children
	may go unrecorded; those counts are marked as lower bounds.

*HWPROF_PAUSED*
	1 waits for *hwprof-start*(1).

*HWPROF_READ*
	How hardware counters are read: *rdpmc*, *read*, or *auto* (the default) for
	whichever is faster here.

*HWPROF_PROBE*
	*c* selects the probe's C version in place of the assembly one, to compare
	the two. The default is *auto*.

*HWPROF_QUIET*
	1 prints nothing.

*HWPROF_DEBUG_PATH*
	More folders like /usr/lib/debug to search for debug files, separated by
	colons.

*HWPROF_RUN*
	Set by the library. It ties child processes to their run, its folder, its
	monitor, its standard error and their ancestors.

*HWPROF_REPORTED*
	Set by *hwprof record*, whose report explains the selectors that match
	nothing. The library then does not.

*HWPROF_FOLLOW_EXEC*
	1 also measures the static and musl programs that a process executes, by
	attaching to them. *hwprof record* sets it.

# EVENTS

*hwprof-doctor*(1) shows which events work on this machine. These need no
privilege:

time-ns, cpu-time-ns, context-switches
	Elapsed time, which is always on; time on a CPU; and switches.

page-faults, minor-faults, major-faults
	Faults, for a system call at each end of a call.

waits
	Splits the time off the CPU into lock-wait-ns, disk-wait-ns, net-wait-ns,
	sleep-ns, run-queue-ns and other-wait-ns, and adds cpu-time-ns.

go-states
	Splits a Go call's time into go-running-ns, go-runnable-ns, go-blocked-ns,
	go-syscall-ns and go-gc-assist-ns.

allocs, alloc-bytes, frees
	Allocations, the bytes that they asked for, and blocks given back.

read-bytes, write-bytes, io-calls, fsyncs
	I/O through libc's functions.

The others need *perf_event_open*(2), and go by perf's names:

cycles, instructions, cache-misses, branch-misses, LLC-load-misses, r01c2 ...
	Hardware events, which need a PMU. *:u* or *:k* after a name counts only user
	or kernel mode.

cpu-migrations, syscalls, sched:sched_wakeup ...
	Software events and tracepoints. syscalls counts all system calls.

# SELECTORS

put, Store::put, \_ZN5Store3putEi
	A symbol, a C++ or Rust path, or a tail of that path. It takes every
	overload, template instance and compiler clone.

http.(\*conn).serve, main.\*
	A Go function as pprof names it, or a tail of that name after a slash.

\::write
	That whole path only: C's write, not Store::write.

Store::put(int, char)
	One overload.

"Matrix::operator\*"
	In quotes, nothing is a glob or a separator.

Store::\*, /^rocksdb::.\*Write/
	A glob, and an extended regular expression. Without @, these leave out the C
	and C\+\+ runtimes and the loader.

malloc@libc.so.6, \*@libcls\_\*
	Only in modules whose file name matches.

!\*\_cached
	Takes matches away.

*hwprof-list*(1) shows what selectors match, without running anything.

# SEE ALSO

*hwprof*(1), *hwprof*(3), *ld.so*(8), *perf_event_open*(2)
