"""What a busy recording costs the disk, and how often the disk holds up the program for it.

The kernel writes a changed page after 30 s, and evicts pages when memory is short. The program has
both done to its recording between bursts of calls, so no figure depends on the machine's settings.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from figures import Row, Series, Unavailable, series_of, take_turns
from harness import (
    BUILD,
    ROOT,
    Options,
    preload,
    printed,
    report,
    require,
    run,
    scratch,
    total,
)

ROUNDS = 6
BURSTS = 3  # as many write-backs as 75 s and an exit bring
CALLS_A_BURST = 5_000_000  # a lap of a 64 MiB ring
WRITERS = 2


@contextmanager
def other_writers(directory: Path) -> Iterator[None]:
    done = threading.Event()

    def write(path: Path) -> None:
        with path.open("wb") as file:
            while not done.wait(0.01):
                os.pwrite(file.fileno(), bytes(1 << 20), 0)
                os.fsync(file.fileno())

    writers = [threading.Thread(target=write, args=[directory / str(i)]) for i in range(WRITERS)]
    for writer in writers:
        writer.start()
    try:
        yield
    finally:
        done.set()
        for writer in writers:
            writer.join()


def bursts(program: Path, calls: int, build: Path, ring: str = "") -> Callable[[], str]:
    def sample() -> str:
        library = preload("step", {"RING": ring}, build)
        with scratch() as directory:
            output = run([*library, program, BURSTS, calls, "evict"], directory)
            require("measured calls", total(report(directory, build), "measured"), BURSTS * calls)
        if not printed(output, "bytes")[0]:
            raise Unavailable("TMPDIR is on no disk")
        return output

    return sample


def disk(options: Options) -> list[Row]:
    """A busy recording that is written three times and evicted twice, beside other writers"""
    calls = options.size(CALLS_A_BURST)
    with scratch() as directory, other_writers(directory):
        program = directory / "bursts"
        run(["cc", "-O2", ROOT / "tests" / "programs" / "reader" / "bursts.c", "-o", program])
        runs = {
            "by default": bursts(program, calls, BUILD),
            "with `HWPROF_RING=64M`": bursts(program, calls, BUILD, "64M"),
        }
        if options.baseline:
            runs["in the baseline"] = bursts(program, calls, options.baseline)
        got = take_turns(options.rounds(ROUNDS), runs)

    def figure(name: str, key: str) -> Series:
        return series_of(got[name], lambda output: printed(output, key)[0])

    rows = [Row(f"Written, {name}", figure(name, "bytes") / 1e6, "MB") for name in runs]
    rows += [Row(f"Times that the thread blocked, {name}", figure(name, "blocks")) for name in runs]
    rows += [Row(f"Its page faults, {name}", figure(name, "faults")) for name in runs]
    for what, key in [("Written", "bytes"), ("Blocked", "blocks")] if options.baseline else []:
        baseline = series_of(got["in the baseline"], lambda output: max(1, *printed(output, key)))
        ratio = figure("by default", key) / baseline
        rows.append(Row(f"{what}, by default / in the baseline", ratio))
    return rows
