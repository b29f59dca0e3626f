"""How space and time grow with the size of a run."""

from collections.abc import Callable

from figures import Row, interleave
from harness import (
    CALLS,
    THREE_COUNTERS,
    Options,
    children_cpu_ms,
    elapsed_ms,
    preload,
    printed,
    profile,
    report,
    report_command,
    require,
    require_all_measured,
    run,
    scratch,
)

ROUNDS = 7
FIRST = {10: "many_000?", 1000: "many_0???", 10000: "many_????"}


def ring_bytes_a_call() -> float:
    """A full ring's size over the records in it, so that headers and slack count too."""
    _, recording = profile(["plain", 1_000_000], "tiny", {"RING": "4M"})
    records: int = recording["ring"]["records"]
    require("records", records + recording["ring"]["overwritten"], 1_000_000)
    return 4 * 2**20 / records


def kib_a_thread() -> float:
    def added_kib(threads: int) -> float:
        arguments = ("10", 10_000, threads)
        output, recording = profile(arguments, FIRST[10], {"RING": "0"})
        require_all_measured(recording, threads * 10_000)
        return printed(output, "kib")[0] - printed(run([CALLS, *arguments]), "kib")[0]

    return (added_kib(120) - added_kib(20)) / 100


def space(options: Options) -> list[Row]:
    """Space"""
    got = interleave(options.rounds(ROUNDS), {"ring": ring_bytes_a_call, "thread": kib_a_thread})
    return [
        Row("Ring, a call with three counters", got["ring"], "bytes", 16),
        Row("Memory beside the ring, a thread with ten functions", got["thread"], "KiB", 256),
    ]


def whole_run(functions: int, calls_each: int, threads: int) -> Callable[[], float]:
    """CPU time of the whole process, with start-up and exit."""

    def sample() -> float:
        calls = functions * calls_each
        library = preload(FIRST[functions], {"EVENTS": THREE_COUNTERS})
        with scratch() as directory:
            start = children_cpu_ms()
            run([*library, CALLS, functions, calls, threads], directory)
            spent = children_cpu_ms() - start
            require_all_measured(report(directory), calls * threads)
        return spent

    return sample


def scaling(options: Options) -> list[Row]:
    """Ten times the work"""
    size = options.size(100)
    runs = {
        "calls": whole_run(10, 1000 * size, 1),
        "more calls": whole_run(10, 10_000 * size, 1),
        "threads": whole_run(10, 10 * size, 50),
        "more threads": whole_run(10, 10 * size, 500),
        "functions": whole_run(1000, size, 1),
        "more functions": whole_run(10000, size, 1),
    }
    got = interleave(options.rounds(ROUNDS), runs)
    smaller = {"calls": 10_000 * size, "threads": 50, "functions": 1000}
    return [
        Row(f"{10 * count:,} {name} / {count:,}", got[f"more {name}"] / got[name], at_most=10)
        for name, count in smaller.items()
    ]


def reading(options: Options) -> list[Row]:
    """The report"""
    calls = options.size(50_000_000)
    with scratch() as directory:
        run([*preload(FIRST[10], {"EVENTS": THREE_COUNTERS}), CALLS, "10", calls], directory)
        require_all_measured(report(directory), calls)
        runs = {"report": lambda: elapsed_ms(report_command(directory), directory)}
        got = interleave(options.rounds(ROUNDS), runs)
    return [Row(f"`hwprof report` on {calls:,} calls", got["report"], "ms", 100)]
