"""What a program pays before main, and for each library that it loads."""

import shutil
from collections.abc import Callable

from figures import Row, interleave
from harness import (
    CALLS,
    Command,
    Options,
    elapsed_ms,
    preload,
    printed,
    report,
    require,
    run,
    scratch,
    total,
)

LOADER = CALLS.with_name("loader")
PLUGIN = CALLS.with_name("libplugin.so")


def before_main_ms(prefix: Command) -> float:
    """All of the process's CPU time so far: with `env`, both execs, and the dynamic loader."""
    with scratch() as directory:
        return printed(run([*prefix, LOADER], directory), "before_main_ms")[0]


def loading(options: Options) -> list[Row]:
    """Starting a small program, and loading libraries"""
    count = options.size(3000)
    with scratch() as plugins:
        for number in range(count):
            shutil.copy(PLUGIN, plugins / f"{number}.so")

        def loads(funcs: str | None, ending: str) -> Callable[[], float]:
            def sample() -> float:
                command: Command = [LOADER, f"{plugins}/", count, ending]
                with scratch() as directory:
                    elapsed = elapsed_ms([*(preload(funcs) if funcs else []), *command], directory)
                    if funcs:
                        require("calls", total(report(directory), "calls"), count)
                return elapsed

            return sample

        selected = {"bare": None, "one": "load_one", "each": "plugin_work"}
        runs = {
            f"{name} {ending}": loads(funcs, ending)
            for name, funcs in selected.items()
            for ending in ("keep", "close")
        }
        got = interleave(options.rounds(7), runs)
    starts = {
        "bare": lambda: before_main_ms(["env"]),
        "ours": lambda: before_main_ms(preload("load_one")),
    }
    got |= interleave(options.rounds(31), starts)
    return [
        Row("CPU time before `main`, bare", got["bare"], "ms"),
        Row("CPU time before `main`, with one function", got["ours"], "ms", 5),
        Row(f"{count:,} `dlopen`s, bare", got["bare keep"], "ms"),
        Row("With a function of the program / bare", got["one keep"] / got["bare keep"], at_most=5),
        Row("With one of each library / bare", got["each keep"] / got["bare keep"], at_most=5),
        Row("The same, each closed at once, bare", got["bare close"], "ms"),
        Row("With a function of the program / bare", got["one close"] / got["bare close"]),
        Row("With one of each library / bare", got["each close"] / got["bare close"]),
    ]
