"""What HWPROF_STACKS adds to a measured call."""

from functools import partial
from pathlib import Path

from figures import Row, interleave
from harness import ROOT, Options, preload, printed, report, require_all_measured, run, scratch
from regressions import build

ROUNDS = 9
CALLS = 300_000
START_FRAMES = 4  # main, two of libc, and _start


def cpu_ns(program: Path, calls: int, setting: str, frames: int) -> float:
    with scratch() as directory:
        library = preload("leaf", {"EVENTS": "cpu-time-ns,context-switches", "STACKS": setting})
        output = run([*library, program, frames - START_FRAMES, calls], directory)
        require_all_measured(report(directory), calls)
    return printed(output, "ns")[0]


def stacks(options: Options) -> list[Row]:
    """A measured call with native stacks"""
    with scratch() as directory:
        program = build(ROOT / "bench" / "stacks.c", directory / "stacks")
        variants = {
            f"HWPROF_STACKS={setting}, {frames} frames": partial(
                cpu_ns, program, options.size(CALLS), setting, frames
            )
            for setting, frames in (("off", 10), ("1ms", 10), ("100", 10), ("all", 10), ("all", 50))
        }
        got = interleave(options.rounds(ROUNDS), variants)
    return [Row(what, series, "ns") for what, series in got.items()]
