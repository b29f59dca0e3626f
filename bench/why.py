"""How often `hwprof why` is wrong, over many tries on programs with a known cause."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import Row, Series
from harness import BUILD, ROOT, Options, need, run, scratch

HWPROF = BUILD / "analyzer" / "hwprof"
SOURCES = ROOT / "tests" / "programs" / "why"
TRIES = 20
AT_ONCE = 10  # the programs mostly sleep
LIMIT_S = 30
TRUNK = ["request", "dispatch", "execute", "apply_change", "update_index", "touch_page"]
CASES = ("lock", "fsync", "sleep", "faults", "loop", "virtual", "lock,loop", "none")
QUICK_CASES = ("sleep",)

# The kind, and the path below the trunk, in the spelling of `plain`.
PLANTED = {
    "lock": ("lock-wait", ["lock_table"]),
    "fsync": ("disk-wait", ["write_journal"]),
    "sleep": ("sleep", ["back_off"]),
    "faults": ("page-faults", ["fill_buffer"]),
    "loop": ("on-cpu", ["scan_rows"]),
    "virtual": ("sleep", ["flush_engine", "RemoteEngine::flush"]),
}


def plain(path: list[str]) -> list[str]:
    """Spells a function of the C++ program and its twin in Go alike."""
    return ["".join(filter(str.isalpha, name.removeprefix("main."))).lower() for name in path]


def attempt(program: Path, function: str, case: str) -> tuple[bool, float]:
    """Whether the answer was right and in time, and the seconds that it took."""
    with scratch() as directory:
        began = time.monotonic()
        answer = run([HWPROF, "why", function, "--format", "json", "--", program, case], directory)
        seconds = time.monotonic() - began
    causes = json.loads(answer)["causes"]
    if case == "none":
        return not causes and seconds <= LIMIT_S, seconds
    found = [(cause["kind"], plain(cause["path"])) for cause in causes]
    planted = [PLANTED[name] for name in case.split(",")]
    wanted = [(kind, plain(TRUNK + below)) for kind, below in planted]
    is_right = all(
        any(kind == its_kind and its_path[: len(path)] == path for its_kind, its_path in found)
        for kind, path in wanted
    )
    return is_right and seconds <= LIMIT_S, seconds


def rows_for(language: str, program: Path, function: str, options: Options) -> list[Row]:
    tries = options.rounds(TRIES)
    rows, times = [], []
    for case in QUICK_CASES if options.quick else CASES:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            results = list(pool.map(attempt, [program] * tries, [function] * tries, [case] * tries))
        wrong = sum(not is_right for is_right, _ in results)
        goal = (1 if case == "none" else 2) * tries / TRIES
        what = f"{language}, planted: {case}. Answers that are wrong or late, of {tries}"
        rows.append(Row(what, Series((wrong,)), at_most=goal, exact=True))
        times += [seconds for _, seconds in results if case != "none"]
    return [*rows, Row(f"{language}: time to the answer", Series(tuple(times)), "s")]


def why(options: Options) -> list[Row]:
    """Wrong answers of hwprof why"""
    with scratch() as directory:
        native, go = directory / "deep", directory / "deep-go"
        run([need("c++"), "-O2", "-pthread", "-Wno-attributes", SOURCES / "deep.cc", "-o", native])
        run([need("go"), "build", "-o", go, SOURCES / "deep.go"], directory)
        rows = rows_for("C++", native, "request", options)
        return rows + rows_for("Go", go, "main.request", options)
