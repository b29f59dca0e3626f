"""What a poll of an async function costs, beside an ordinary call in the same program."""

import os
from pathlib import Path
from statistics import median

from figures import Row, Series, Unavailable
from harness import (
    ROOT,
    THREE_COUNTERS,
    Command,
    Options,
    need,
    preload,
    printed,
    report,
    require,
    run,
    scratch,
    total,
)

COUNT = 500_000  # a multiple of ten batches
POLLS = (1, 2, 10, 1000)


def rustc() -> str:
    """Before 1.67, rustc inlines each body into a wrapper that has no name of its own."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    current = cache / "hwprof" / "toolchains" / "current-rust" / "bin" / "rustc"
    found = str(current) if current.exists() else need("rustc")
    if int(run([found, "--version"]).split(".")[1]) < 67:
        raise Unavailable("rustc is older than 1.67")
    return found


def added_ns(program: Path, count: int) -> dict[str, float]:
    """One process takes all the figures, in turns, so that a busy machine slows each alike."""
    command: Command = [program, count, 0, *POLLS]
    with scratch() as directory:
        settings = {"EVENTS": THREE_COUNTERS}
        output = run([*preload("tiny_call,tiny_future", settings), *command], directory)
        recording = report(directory)
    require("calls", total(recording, "calls"), count + sum(count // each for each in POLLS))
    require("polls", total(recording, "polls"), count * len(POLLS))
    bare = run(command)
    return {
        name: median(printed(output, name)) - median(printed(bare, name))
        for name in map(str, (0, *POLLS))
    }


def polls(options: Options) -> list[Row]:
    """A poll of a Rust future, and a resumption of a C++ coroutine"""
    count, rows = options.size(COUNT), []
    compilers: dict[str, Command] = {
        "Rust": [rustc(), "--edition=2021", "-O", ROOT / "bench" / "polls.rs"],
        "C++": [need("g++"), "-std=c++20", "-O2", ROOT / "bench" / "resumptions.cc"],
    }
    for language, compiler in compilers.items():
        with scratch() as directory:
            program = directory / "polls"
            run([*compiler, "-o", program])
            rounds = [added_ns(program, count) for _ in range(options.rounds(11))]
        got = {name: Series(tuple(one[name] for one in rounds)) for name in rounds[0]}
        rows.append(Row(f"{language}: an ordinary call", got["0"], "ns"))
        for each in POLLS:
            what = f"{language}: a poll, at {each:,} for each call, to an ordinary call"
            rows.append(Row(what, got[str(each)] / got["0"], "×", at_most=1.5))
    return rows
