"""What a program pays before main, and for each library that it loads."""

import functools
import shutil
import time
from collections.abc import Callable

from figures import Row, interleave, series_of, take_turns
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
PLUGIN = CALLS.with_name("libplugin0.so")


def before_main_ms(prefix: Command) -> tuple[float, float]:
    """CPU time and elapsed time: with `env`, both execs, and the dynamic loader."""
    with scratch() as directory:
        start = time.monotonic() * 1e3
        output = run([*prefix, LOADER], directory)
    time.sleep(0.02)  # for its monitor to leave
    return printed(output, "before_main_ms")[0], printed(output, "clock_ms")[0] - start


def start(options: Options) -> list[Row]:
    """Starting a small program"""
    prefixes = {"bare": ["env"], "ours": preload("load_one")}
    if options.baseline:
        prefixes["baseline"] = preload("load_one", build=options.baseline)
    for name in prefixes.keys() - {"bare"}:
        with scratch() as directory:
            run([*prefixes[name], LOADER, CALLS.with_name("libplugin"), 1, "keep"], directory)
            require("calls", total(report(directory), "calls"), 1)
    runs = {name: functools.partial(before_main_ms, prefix) for name, prefix in prefixes.items()}
    taken = take_turns(options.rounds(101), runs)
    cpu = {name: series_of(taken[name], lambda both: both[0]) for name in runs}
    elapsed = {name: series_of(taken[name], lambda both: both[1]) for name in runs}
    added = elapsed["ours"] - elapsed["bare"]
    rows = [
        Row("CPU time before `main`, bare", cpu["bare"], "ms"),
        Row("CPU time before `main`, with one function", cpu["ours"], "ms", 5),
        Row("Elapsed time that the library adds", added, "ms", 5.6),
    ]
    if options.baseline:
        earlier = elapsed["baseline"] - elapsed["bare"]
        rows.append(Row("Added by the baseline build", earlier, "ms"))
        rows.append(Row("hwprof / the baseline build", added / earlier))
    return rows


def loading(options: Options) -> list[Row]:
    """Loading libraries"""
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
    return [
        Row(f"{count:,} `dlopen`s, bare", got["bare keep"], "ms"),
        Row("With a function of the program / bare", got["one keep"] / got["bare keep"], at_most=5),
        Row("With one of each library / bare", got["each keep"] / got["bare keep"], at_most=5),
        Row("The same, each closed at once, bare", got["bare close"], "ms"),
        Row("With a function of the program / bare", got["one close"] / got["bare close"]),
        Row("With one of each library / bare", got["each close"] / got["bare close"]),
    ]
