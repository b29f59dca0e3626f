"""What a call of a Go function costs, and what the hooks in Go's runtime add to the program."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import per_call
from figures import Row, Series, Unavailable, interleave
from harness import (
    BUILD,
    ROOT,
    THREE_COUNTERS,
    Broken,
    Command,
    Options,
    need,
    report,
    require,
    run,
    scratch,
    total,
)
from per_call import CALLS_A_RUN, Sample, ns

BOTH_GOROUTINES = "main.switches,main.partner"


def bare(program: Path, loop: str, turns: int) -> Sample:
    return lambda: ns(run([program, loop, turns]))


def measured(program: Path, loop: str, turns: int, events: str, funcs: str = "main.tiny") -> Sample:
    def sample() -> float:
        with scratch() as directory:
            record: Command = [BUILD / "analyzer" / "hwprof", "record", "-o", directory]
            output = run([*record, "-e", events, "-f", funcs, "--", program, loop, turns])
            least = turns + 1 if loop == "plain" else 1
            require("measured calls", total(report(directory), "measured"), least, least + 1)
        return ns(output)

    return sample


def bpftrace(program: Path, calls: int) -> float:
    """Only counts. A uretprobe, which timing needs, crashes Go once a stack moves."""
    script = f'uprobe:{program}:"main.tiny" /pid == cpid/ {{ @calls = count(); }}'
    try:
        output = run([need("bpftrace"), "-e", script, "-c", f"{program} plain {calls}"])
    except Broken:
        raise Unavailable("bpftrace cannot attach; it needs root") from None
    if f"@calls: {calls + 1}" not in output:
        raise Unavailable("bpftrace did not see every call")
    return ns(output)


def side_by_side(*samples: Sample) -> list[float]:
    """Runs them at once on one CPU. They take turns every few milliseconds, so whatever slows that
    CPU slows each alike. Each must measure its own CPU time."""

    def pinned(sample: Sample) -> float:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # this thread and its children
        return sample()

    with ThreadPoolExecutor(len(samples)) as pool:
        return list(pool.map(pinned, samples))


def go(options: Options) -> list[Row]:
    """One call of a Go function, with time, CPU time and context switches"""
    calls = options.size(CALLS_A_RUN)
    turns = calls // 20
    with scratch() as directory:
        program = directory / "calls"
        run([need("go"), "build", "-o", program, ROOT / "bench" / "calls.go"])
        rounds = options.rounds(11)
        pair = per_call.bare("floor", 2 * calls), measured(program, "plain", calls, THREE_COUNTERS)
        floor, ours = map(Series, zip(*(side_by_side(*pair) for _ in range(rounds))))
        runs = {
            "bpftrace": lambda: bpftrace(program, calls // 500),
            "open": measured(program, "switches", turns, THREE_COUNTERS, BOTH_GOROUTINES),
        }
        hooked = {"switches": THREE_COUNTERS, "allocations": "allocs", "system-calls": "go-states"}
        for loop, events in hooked.items():
            runs[f"bare {loop}"] = bare(program, loop, turns)
            runs[loop] = measured(program, loop, turns, events)
        got = interleave(rounds, runs)
    added = {loop: got[loop] - got[f"bare {loop}"] for loop in hooked}
    return [
        Row("The floor: two ordered clock reads", floor, "ns"),
        Row("hwprof, every call measured and recorded", ours, "ns"),
        Row("A bpftrace uprobe that only counts", got["bpftrace"], "ns"),
        Row("hwprof / floor", ours / floor, at_most=2),
        Row("hwprof / bpftrace", ours / got["bpftrace"], at_most=1 / 50),
        Row("Added to a switch of goroutines", added["switches"], "ns"),
        Row("The same, when both have an open call", got["open"] - got["bare switches"], "ns"),
        Row("Added to an allocation, with `allocs`", added["allocations"], "ns"),
        Row("Added to a system call, with `go-states`", added["system-calls"], "ns"),
    ]
