"""What sampling at 999 Hz costs the program, beside perf's DWARF mode, and what it keeps."""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from figures import Row, Series, interleave, series_of, take_turns
from harness import (
    BUILD,
    Broken,
    Command,
    Options,
    launcher,
    need,
    printed,
    report,
    require,
    run,
    scratch,
)

PROGRAM = BUILD / "bench" / "sampled"
ROUNDS = 25
STEPS = 125_000  # about a quarter of a second
HZ = 999

Sampler = Callable[[Path], Command]


def by_hwprof(file: Path) -> Command:
    return [BUILD / "analyzer" / "hwprof", "record", "--no-report", "-o", file, "--"]


def by_ptrace(file: Path) -> Command:
    return [launcher("confine"), "perf-denied", *by_hwprof(file)]


def by_timer(file: Path, *more: str) -> Command:
    """perf with no stacks: the timer's interrupts, which every sampler causes."""
    options = ["-q", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", str(HZ), *more]
    return [need("perf"), "record", *options, "-o", file, "--"]


def by_perf(file: Path) -> Command:
    return by_timer(file, "--call-graph", "dwarf")


def work(sampler: Sampler | None) -> tuple[float, float]:
    """What sampled.c prints: the percentage lost, and the elapsed time.

    --quick does not shorten it, since a tenth leaves too few samples for the check.
    """
    with scratch() as directory:
        file = directory / "samples.hwp"
        output = run([*(sampler(file) if sampler else ()), PROGRAM, STEPS])
        if sampler in (by_hwprof, by_ptrace):
            samples = report(file)["samples"]
            rows = [row for row in samples["functions"] if row["name"] == "mix"]
            found, whole = sum(row["cpu_ns"]["self"] for row in rows), samples["cpu_ns"]
            require("CPU time in mix, in ns", found, whole // 2, whole)
    return printed(output, "lost")[0], printed(output, "ms")[0]


def footprint(sampler: Sampler, steps: int) -> tuple[int, int]:
    """The file's size, and the sampler's peak of resident memory, in bytes."""
    with scratch() as directory:
        file = directory / "samples.hwp"
        words = [str(word) for word in (*sampler(file), PROGRAM, steps)]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise Broken(f"{' '.join(words)} ended with {status}")
        return file.stat().st_size, usage.ru_maxrss * 1024


def sampling(options: Options) -> list[Row]:
    """Sampling stacks at 999 Hz"""
    steps = options.size(STEPS)
    samplers: dict[str, Sampler | None] = {"bare": None, "timer": by_timer, "perf": by_perf}
    samplers |= {"hwprof": by_hwprof, "ptrace": by_ptrace}
    taken = take_turns(
        options.rounds(ROUNDS),
        {name: partial(work, sampler) for name, sampler in samplers.items()},
    )
    lost = {name: series_of(runs, lambda got: got[0]) for name, runs in taken.items()}
    ms = {name: series_of(runs, lambda got: got[1]) for name, runs in taken.items()}
    added = {name: series - lost["bare"] for name, series in lost.items()}
    size, short_memory = footprint(by_hwprof, 5 * steps)
    _, long_memory = footprint(by_hwprof, 50 * steps)
    perf_size = interleave(1, {"": lambda: footprint(by_perf, 5 * steps)[0]})[""]
    return [
        Row("Time that the program loses with no sampler", lost["bare"], "%"),
        Row("Added by the timer alone: perf record with no stacks", added["timer"], "%"),
        Row("Added by perf record --call-graph dwarf", added["perf"], "%"),
        Row("Added by hwprof, with perf events", added["hwprof"], "%", 3),
        Row("Added by hwprof, with ptrace", added["ptrace"], "%", 3),
        Row("hwprof with perf events, less perf's DWARF", lost["hwprof"] - lost["perf"], "%", 0),
        Row("Elapsed time over the bare run's: perf's DWARF", ms["perf"] / ms["bare"]),
        Row("The same for hwprof, with perf events", ms["hwprof"] / ms["bare"]),
        Row("The same for hwprof, with ptrace", ms["ptrace"] / ms["bare"]),
        Row("hwprof's file, for five times that run", Series((size / 1e3,)), "kB", exact=True),
        Row("perf's file", perf_size / 1e3, "kB", exact=True),
        Row("hwprof's file over perf's", Series((size,)) / perf_size, "", 1 / 50, exact=True),
        Row("hwprof's peak memory", Series((short_memory / 1e6,)), "MB", exact=True),
        Row("Ten times the run, over that", Series((long_memory / short_memory,)), "", 1.05, True),
    ]
