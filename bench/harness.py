"""Runs programs bare and under a build of hwprof, and checks that it measured what was asked."""

import functools
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from figures import Unavailable

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("HWPROF_BUILD", ROOT / "build")).resolve()
CALLS = BUILD / "bench" / "calls"
THREE_COUNTERS = "cpu-time-ns,context-switches"  # and elapsed time, which is always on
EXIT_UNAVAILABLE = 77

Command = Sequence[str | int | Path]
Json = dict[str, Any]

_tools = tempfile.TemporaryDirectory(prefix="hwprof-bench-")


class Broken(Exception):
    """A run failed or measured something else, so its figure would mislead."""


@dataclass(frozen=True)
class Options:
    quick: bool
    baseline: Path | None
    fixed_rounds: int | None

    def rounds(self, usual: int) -> int:
        return self.fixed_rounds or (min(6, usual) if self.quick else usual)

    def size(self, usual: int) -> int:
        return usual // 10 if self.quick else usual


def need(tool: str) -> str:
    if not (found := shutil.which(tool)):
        raise Unavailable(f"{tool} is not installed")
    return found


@functools.cache
def launcher(name: str) -> Path:
    """One of the programs of tests/acceptance: confine or simpmu."""
    program = Path(_tools.name) / name
    run(["cc", "-O2", ROOT / "tests" / "acceptance" / f"{name}.c", "-o", program])
    return program


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=_tools.name) as directory:
        yield Path(directory)


def run(command: Command, directory: Path | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode == EXIT_UNAVAILABLE:
        raise Unavailable(done.stderr.split(": ")[1].strip())
    if done.returncode:
        raise Broken(f"{' '.join(words)} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def elapsed_ms(command: Command, directory: Path) -> float:
    start = time.perf_counter()
    run(command, directory)
    return (time.perf_counter() - start) * 1e3


def children_cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e3


def printed(output: str, name: str) -> list[float]:
    """The numbers on the lines that read "NAME NUMBER"."""
    values = [float(line.split()[1]) for line in output.splitlines() if line.startswith(name + " ")]
    if not values:
        raise Broken(f"no line with {name} in: {output}")
    return values


def preload(funcs: str, settings: Mapping[str, str] = {}, build: Path = BUILD) -> list[str]:
    """A command prefix. `settings` are variables without their HWPROF_."""
    variables = [f"HWPROF_{name}={value}" for name, value in {"FUNCS": funcs, **settings}.items()]
    return ["env", f"LD_PRELOAD={build / 'preload' / 'libhwprof.so'}", *variables]


def report_command(directory: Path, build: Path = BUILD) -> Command:
    return [build / "analyzer" / "hwprof", "report", directory]


def report(directory: Path, build: Path = BUILD) -> Json:
    parsed: Json = json.loads(run([*report_command(directory, build), "--format", "json"]))
    return parsed


def total(recording: Json, key: str) -> int:
    """Sums a count, or an event's total, over the functions."""
    return sum(
        row[key] if key in row else row["counters"].get(key, {}).get("total", 0)
        for row in recording["functions"]
    )


def require(what: str, found: int, least: int, most: float | None = None) -> None:
    if not least <= found <= (least if most is None else most):
        raise Broken(f"{what}: found {found:,}, expected {least:,}")


def require_all_measured(recording: Json, calls: int) -> None:
    require("measured calls", total(recording, "measured"), calls)
    for event in recording["events"]:
        if event["status"] == "unavailable":
            raise Unavailable(f"{event['name']}: {event['reason']}")


def profile(
    arguments: Command,
    funcs: str,
    settings: Mapping[str, str] = {},
    prefix: Command = (),
    build: Path = BUILD,
) -> tuple[str, Json]:
    """Runs bench/calls under hwprof, and returns its output and the report."""
    with scratch() as directory:
        library = preload(funcs, {"EVENTS": THREE_COUNTERS, **settings}, build)
        output = run([*prefix, *library, CALLS, *arguments], directory)
        return output, report(directory, build)
