"""How often compare and explain are wrong, over many tries on programs whose truth is known."""

import json
from pathlib import Path

from figures import Row, Series
from harness import BUILD, ROOT, Json, Options, preload, require, run, scratch

HWPROF = BUILD / "analyzer" / "hwprof"
TRIES = 40
RUNS = 10
FUNCS = ("checksum", "look_up", "sort_keys", "format_reply", "send_reply")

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
    return Row(f"{what}, of {len(outcomes)}", Series((sum(outcomes),)), at_most=goal)


def compare(base: Path, new: Path) -> dict[tuple[str, str], Json]:
    """What compare finds with its default events and significance, by function and event."""
    options = ["--format", "json", "-f", ",".join(FUNCS), "-r", str(RUNS)]
    functions = json.loads(run([HWPROF, "compare", *options, base, new]))["functions"]
    require("functions compared", len(functions), len(FUNCS))
    return {(row["name"], event): it for row in functions for event, it in row["events"].items()}


def verdicts(options: Options) -> list[Row]:
    """False alarms and missed regressions"""
    source = ROOT / "bench" / "regressions.c"
    alarms, misses, innocents, sizes = [], [], [], []
    with scratch() as directory:
        base = build(source, directory / "base")
        slower = build(source, directory / "slower", "-DPERCENT=150")
        for _ in range(options.rounds(TRIES)):
            found = compare(base, base)
            alarms.append(any(it["verdict"] != "no-clear-change" for it in found.values()))
            found = compare(base, slower)
            worse = {key for key, it in found.items() if it["verdict"] == "worse"}
            misses.append(("checksum", "time-ns") not in worse)
            innocents.append(any(name != "checksum" for name, _ in worse))
            sizes.append(found["checksum", "time-ns"]["change_percent"])
    return [
        count_row("A program against itself: any verdict of better or worse", alarms, 2),
        count_row("A function with 50% more work: its time is not called worse", misses, 4),
        count_row("The same: another function is called worse", innocents),
        Row("The same: the change that is reported", Series(tuple(sizes)), "%"),
    ]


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
