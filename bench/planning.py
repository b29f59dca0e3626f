"""How long the planner takes on a large stripped program that has few unwind tables."""

import json
import re
from functools import partial
from pathlib import Path

from figures import Row, Unavailable, interleave
from harness import BUILD, Options, children_cpu_ms, need, require, run

CHROMIUM = Path("/usr/lib/chromium/chromium")
FUNCTIONS = 26


def spread_functions(program: Path) -> dict[str, int]:
    """The addresses of exported functions, from the first to the last. Some names share one."""
    table = run([need("readelf"), "--dyn-syms", "--wide", program])
    found = sorted(re.findall(r": (\w+) +\w+ FUNC .* \d+ (\w+)$", table, re.M))
    if len(found) < FUNCTIONS:
        raise Unavailable(f"{program} exports only {len(found)} functions")
    picked = (found[i * (len(found) - 1) // (FUNCTIONS - 1)] for i in range(FUNCTIONS))
    return {name: int(address, 16) for address, name in picked}


def planning_ms(program: Path, addresses: dict[str, int]) -> float:
    selectors = ",".join(f"{name}@{program.name}" for name in addresses)
    start = children_cpu_ms()
    listed = run([BUILD / "analyzer" / "hwprof", "list", "--format", "json", program, selectors])
    spent = children_cpu_ms() - start
    require("planned functions", len(json.loads(listed)["functions"]), len(set(addresses.values())))
    return spent


def planning(options: Options) -> list[Row]:
    """Planning the patches for a large program"""
    if not CHROMIUM.exists():
        raise Unavailable("Debian's chromium is not installed")
    what = f"CPU time of `hwprof list` for {FUNCTIONS} functions of Chromium"
    variants = {what: partial(planning_ms, CHROMIUM, spread_functions(CHROMIUM))}
    return [Row(what, interleave(options.rounds(7), variants)[what], "ms", 2000)]
