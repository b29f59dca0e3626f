"""The CPU time of a running server, with that of the monitor that serves it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from figures import Series
from harness import Broken

CPUCLOCK_SCHED = 2


def process_ns(pid: int) -> float:
    """Of all its threads, and of the children that it has reaped. Those come in whole ticks."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    reaped_ns = (int(fields[13]) + int(fields[14])) * 1e9 / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime_ns(~pid << 3 | CPUCLOCK_SCHED) + reaped_ns


def monitor_of(recordings: Path) -> int:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_monitor = (process / "comm").read_text() == "hwprof-monitor\n"
            if is_monitor and f" {recordings.resolve()}/" in (process / "maps").read_text():
                return int(process.name)
    raise Broken(f"no monitor has a recording of {recordings} mapped")


@dataclass(frozen=True)
class Server:
    pids: list[int]
    load: Callable[..., object]  # returns when its requests are served

    def cpu_ns(self) -> float:
        return sum(map(process_ns, self.pids))


def cpu_ns_under_load(servers: Mapping[str, Server], *arguments: int) -> dict[str, float]:
    """Loads all at the same time, so that a change in the machine's speed falls on all alike."""
    before = {name: server.cpu_ns() for name, server in servers.items()}
    with ThreadPoolExecutor(len(servers)) as pool:
        for load in [pool.submit(server.load, *arguments) for server in servers.values()]:
            load.result()
    return {name: server.cpu_ns() - before[name] for name, server in servers.items()}


def bare_ns(rounds: Sequence[Mapping[str, float]]) -> Series:
    return Series(tuple(one["bare"] for one in rounds))


def percent_added(rounds: Sequence[Mapping[str, float]]) -> Series:
    return Series(tuple(100 * (one["ours"] / one["bare"] - 1) for one in rounds))
