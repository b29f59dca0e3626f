"""How often compare and explain are wrong, over many tries on programs whose truth is known."""

import json
from collections.abc import Callable
from pathlib import Path

from figures import Row, Series
from harness import BUILD, ROOT, Json, Options, preload, require, run, scratch

HWPROF = BUILD / "analyzer" / "hwprof"
TRIES = 40
FUNCS = ("checksum", "look_up", "sort_keys", "format_reply", "send_reply")
RECORDING = ("-f", ",".join(FUNCS), "-r", "10")
Findings = dict[tuple[str, str], Json]

# What tests/programs/explain/planted.c plants, and all that explain should then claim.
PLANTED = {
    "none": set(),
    "sleep": {"off-cpu"},
    "lock": {"off-cpu"},
    "faults": {"page-faults"},
    "loop": {"on-cpu"},
    "callee": {"on-cpu", "callee look_up"},
    "caller": {"on-cpu", "caller compact"},
}


def build(source: Path, program: Path, *flags: str) -> Path:
    run(["cc", "-O2", "-pthread", "-Wno-attributes", *flags, source, "-o", program])
    return program


def count_row(what: str, outcomes: list[bool], at_most_in_40: int | None = None) -> Row:
    goal = None if at_most_in_40 is None else at_most_in_40 * len(outcomes) / TRIES
    return Row(f"{what}, of {len(outcomes)}", Series((sum(outcomes),)), at_most=goal, exact=True)


def findings(*arguments: str | Path) -> Findings:
    """What diff or compare finds with its default significance, by function and event."""
    functions = json.loads(run([HWPROF, *arguments, "--format", "json"]))["functions"]
    require("functions compared", len(functions), len(FUNCS))
    return {(row["name"], event): it for row in functions for event, it in row["events"].items()}


def compare(base: Path, new: Path) -> Findings:
    return findings("compare", *RECORDING, base, new)


def record_then_diff(base: Path, new: Path) -> Findings:
    """One side after the other, so that a drift of the machine falls on one of them."""
    with scratch() as directory:
        for side, program in (("base", base), ("new", new)):
            run([HWPROF, "record", *RECORDING, "-o", directory / side, "--", program])
        return findings("diff", directory / "base", directory / "new")


def trials(name: str, method: Callable[[Path, Path], Findings], options: Options) -> list[Row]:
    source = ROOT / "bench" / "regressions.c"
    alarms, misses, innocents, sizes = [], [], [], []
    with scratch() as directory:
        base = build(source, directory / "base")
        slower = build(source, directory / "slower", "-DPERCENT=150")
        for _ in range(options.rounds(TRIES)):
            found = method(base, base)
            alarms.append(any(it["verdict"] != "no-clear-change" for it in found.values()))
            found = method(base, slower)
            worse = {key for key, it in found.items() if it["verdict"] == "worse"}
            misses.append(("checksum", "time-ns") not in worse)
            innocents.append(any(function != "checksum" for function, _ in worse))
            sizes.append(found["checksum", "time-ns"]["change_percent"])
    return [
        count_row(f"{name}, a program against itself: any better or worse", alarms, 2),
        count_row(f"{name}, 50% more work in one function: its time is not worse", misses, 4),
        count_row(f"{name}, the same: another function is worse", innocents),
        Row(f"{name}, the same: the change that is reported", Series(tuple(sizes)), "%"),
    ]


def verdicts(options: Options) -> list[Row]:
    """False alarms and missed regressions"""
    return trials("compare", compare, options) + trials("diff", record_then_diff, options)


def claims(program: Path, planted: str) -> set[str]:
    settings = {"EVENTS": "cpu-time-ns,context-switches,page-faults"}
    with scratch() as directory:
        library = preload("request,parse,look_up,serve_client,compact", settings)
        run([*library, program, planted], directory)
        answer = run([HWPROF, "explain", "--format", "json", "request", directory])
    (found,) = json.loads(answer)["functions"]
    causes = {cause["cause"] for cause in found["causes"]}
    origins = found.keys() & {"callee", "caller", "thread"}
    return causes | {f"{key} {found[key]['name']}" for key in origins}


def causes(options: Options) -> list[Row]:
    """Wrong explanations"""
    with scratch() as directory:
        program = build(ROOT / "tests/programs/explain/planted.c", directory / "planted")
        return [
            count_row(
                f"Planted: {planted}. Explanations that lack a claim or add one",
                [claims(program, planted) != truth for _ in range(options.rounds(TRIES))],
            )
            for planted, truth in PLANTED.items()
        ]
