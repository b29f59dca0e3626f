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
ROUNDS = 21
STEPS = 250_000  # about half a second
HZ = 999

Sampler = Callable[[Path], Command]


def by_hwprof(file: Path) -> Command:
    return [BUILD / "analyzer" / "hwprof", "record", "--no-report", "-o", file, "--"]


def by_ptrace(file: Path) -> Command:
    return [launcher("confine"), "perf-denied", *by_hwprof(file)]


def by_perf(file: Path) -> Command:
    options = ["-q", "-N", "-e", "cpu-clock", "-F", str(HZ), "--call-graph", "dwarf"]
    return [need("perf"), "record", *options, "-o", file, "--"]


def work_ms(sampler: Sampler | None, steps: int) -> tuple[float, float]:
    """The elapsed time, and that less the time in the run queue."""
    with scratch() as directory:
        file = directory / "samples.hwp"
        output = run([*(sampler(file) if sampler else ()), PROGRAM, steps])
        if sampler in (by_hwprof, by_ptrace):
            samples = report(file)["samples"]
            rows = [row for row in samples["functions"] if row["name"] == "mix"]
            found, whole = sum(row["cpu_ns"]["self"] for row in rows), samples["cpu_ns"]
            require("CPU time in mix, in ns", found, whole // 2, whole)
    ms = printed(output, "ms")[0]
    return ms, ms - printed(output, "queued")[0]


def slowing(what: str, ms: dict[str, Series]) -> list[Row]:
    added = {name: (series / ms["bare"] - 1) * 100 for name, series in ms.items()}
    return [
        Row(f"The program's {what}", ms["bare"], "ms"),
        Row("Added by hwprof, with perf events", added["hwprof"], "%", 3),
        Row("Added by hwprof, with ptrace", added["ptrace"], "%", 3),
        Row("Added by perf record --call-graph dwarf", added["perf"], "%"),
        Row("hwprof with perf events, less perf", added["hwprof"] - added["perf"], "%", 0, True),
    ]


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
    samplers = {"bare": None, "hwprof": by_hwprof, "ptrace": by_ptrace, "perf": by_perf}
    taken = take_turns(
        options.rounds(ROUNDS),
        {name: partial(work_ms, sampler, steps) for name, sampler in samplers.items()},
    )
    elapsed = {name: series_of(runs, lambda ms: ms[0]) for name, runs in taken.items()}
    unqueued = {name: series_of(runs, lambda ms: ms[1]) for name, runs in taken.items()}
    _, short_memory = footprint(by_hwprof, 3 * steps)
    _, long_memory = footprint(by_hwprof, 30 * steps)
    size, _ = footprint(by_hwprof, 14 * steps)
    perf_size = interleave(1, {"": lambda: footprint(by_perf, 14 * steps)[0]})[""]
    return [
        *slowing("elapsed time", elapsed),
        *slowing("time outside the run queue", unqueued),
        Row("hwprof's file, for 14 times that run", Series((size / 1e3,)), "kB", exact=True),
        Row("perf's file", perf_size / 1e3, "kB"),
        Row("hwprof's file over perf's", Series((size,)) / perf_size, "", 1 / 50, exact=True),
        Row("hwprof's peak memory", Series((short_memory / 1e6,)), "MB", exact=True),
        Row("Ten times the run, over that", Series((long_memory / short_memory,)), "", 1.05, True),
    ]
