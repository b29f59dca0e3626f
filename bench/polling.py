"""What a poll of an async function costs, beside an ordinary call in the same program."""

import os
from collections.abc import Callable
from pathlib import Path

from figures import Row, Unavailable, interleave
from harness import (
    ROOT,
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

COUNT = 2_000_000
POLLS = (1, 2, 10, 1000)


def rustc() -> str:
    """Before 1.67, rustc inlines each body into a wrapper that has no name of its own."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    current = cache / "hwprof" / "toolchains" / "current-rust" / "bin" / "rustc"
    found = str(current) if current.exists() else need("rustc")
    if int(run([found, "--version"]).split(".")[1]) < 67:
        raise Unavailable("rustc is older than 1.67")
    return found


def added_ns(program: Path, what: str, count: int) -> Callable[[], float]:
    def sample() -> float:
        command: Command = [program, what, count]
        with scratch() as directory:
            output = run([*preload("tiny_call,tiny_future"), *command], directory)
            recording = report(directory)
        require("calls", total(recording, "calls"), count if what == "call" else count // int(what))
        if what != "call":
            require("polls", total(recording, "polls"), count)
        return printed(output, "ns")[0] - printed(run(command), "ns")[0]

    return sample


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
            runs = {str(what): added_ns(program, str(what), count) for what in ("call", *POLLS)}
            got = interleave(options.rounds(15), runs)
        rows.append(Row(f"{language}: an ordinary call", got["call"], "ns"))
        for each in POLLS:
            what = f"{language}: a poll, at {each:,} for each call, to an ordinary call"
            rows.append(Row(what, got[str(each)] / got["call"], "×", at_most=1.5))
    return rows
