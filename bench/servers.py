"""What real servers lose: each round starts one bare and one profiled, on loopback, and loads
both at the same time."""

import math
import os
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from cpu_time import Server, bare_ns, cpu_ns_under_load, monitor_of, percent_added
from figures import Row, Series, interleave
from harness import (
    ROOT,
    Broken,
    Command,
    Options,
    elapsed_ms,
    need,
    preload,
    printed,
    report,
    require,
    run,
    scratch,
    total,
)

CEPH_FUNCS = (
    "_kv_sync_thread,BlueStore::queue_transactions,BlueStore::_txc_state_proc,"
    "RocksDBStore::submit_transaction_sync"
)


def on_cpu(index: int) -> Command:
    return ["taskset", "--cpu-list", sorted(os.sched_getaffinity(0))[index]]


@contextmanager
def redis_server(directory: Path, prefix: Command) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def load(requests: int, pipeline: int) -> None:
        """That many of SET, and then of GET."""
        client = [*on_cpu(-1), need("redis-benchmark"), "-h", "127.0.0.1", "-p", port, "-q"]
        run([*client, "-t", "set,get", "-r", 10_000, "-n", requests, "-P", pipeline])

    command = [*on_cpu(0), *prefix, need("redis-server"), "--bind", "127.0.0.1", "--port", port]
    words = [*map(str, command), "--save", "", "--logfile", "log"]
    log = directory / "log"
    with subprocess.Popen(words, cwd=directory, stderr=subprocess.DEVNULL) as server:
        try:
            while not (log.exists() and "Ready to accept" in log.read_text()):
                if server.poll() is not None:
                    raise Broken(f"redis-server ended with {server.returncode}")
                time.sleep(0.01)
            yield Server([server.pid, *([monitor_of(directory)] if prefix else [])], load)
        finally:
            server.terminate()


def redis(options: Options) -> list[Row]:
    """Redis with `HWPROF_FUNCS='*'` and `HWPROF_BUDGET=2%`"""
    plain_requests, pipelined_requests = options.size(40_000), options.size(320_000)
    prefixes: dict[str, Command] = {"bare": [], "ours": preload("*", {"BUDGET": "2%"})}
    plain, pipelined = [], []
    for _ in range(options.rounds(15)):
        with scratch() as bare, scratch() as ours:
            folders = {"bare": bare, "ours": ours}
            with ExitStack() as stack:
                servers = {
                    name: stack.enter_context(redis_server(folders[name], prefixes[name]))
                    for name in random.sample(list(prefixes), len(prefixes))
                }
                # Each first load lets the budget settle. Pipelines take more probes off, for good.
                cpu_ns_under_load(servers, plain_requests, 1)
                plain.append(cpu_ns_under_load(servers, plain_requests, 1))
                cpu_ns_under_load(servers, pipelined_requests, 16)
                pipelined.append(cpu_ns_under_load(servers, pipelined_requests, 16))
            require("calls", total(report(ours), "calls"), plain_requests, math.inf)
    return [
        Row("CPU time a request, bare", bare_ns(plain) / (2 * plain_requests), "ns"),
        Row("Added by hwprof", percent_added(plain), "%", 4),
        Row("In pipelines of 16, bare", bare_ns(pipelined) / (2 * pipelined_requests), "ns"),
        Row("Added by hwprof, in pipelines", percent_added(pipelined), "%", 4),
    ]


def startup(options: Options) -> list[Row]:
    """Starting `ceph-osd` with its four functions"""

    def version_ms(prefix: Command) -> float:
        with scratch() as directory:
            elapsed = elapsed_ms([*prefix, need("ceph-osd"), "--version"], directory)
            if prefix:
                require("functions skipped", len(report(directory)["skipped"]), 0)
        return elapsed

    runs = {"bare": lambda: version_ms([]), "ours": lambda: version_ms(preload(CEPH_FUNCS))}
    got = interleave(options.rounds(15), runs)
    return [
        Row("`ceph-osd --version`, bare", got["bare"], "ms"),
        Row("Added by hwprof", got["ours"] - got["bare"], "ms", 250),
    ]


@contextmanager
def ceph_osd(directory: Path, prefix: Command) -> Iterator[Server]:
    """A new OSD that has served some writes. Its load is a number of writes of 4 KiB."""
    for tool in ("ceph-osd", "ceph-mon", "rados", "jq"):
        need(tool)
    settings = ["env", "OBJECTS=100", 'WHILE_RUNNING=echo "osd $OSD_PID $CEPH_CONF"; cat']
    script = ROOT / "tests" / "workloads" / "ceph-bluestore.sh"
    words = [str(word) for word in (*settings, "bash", script, *prefix)]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, cwd=directory, stdin=pipe, stdout=pipe, text=True) as workload:
        try:
            lines = (line for line in workload.stdout or () if line.startswith("osd "))
            if not (line := next(lines, "")):
                raise Broken("the OSD did not start")
            _, pid, configuration = line.rstrip().split(maxsplit=2)
            bench: Command = ["rados", "-c", configuration, "-p", "bench", "bench", 600, "write"]
            bench = [*bench, "-b", 4096, "-t", 16, "--no-cleanup", "--max-objects"]
            yield Server([int(pid)], lambda writes: run([*bench, writes]))
        finally:
            rest = workload.communicate()[0]
    require("the OSD's exit status", int(printed(rest, "osd_exit_status")[0]), 0)


def main_thread_ns(server: Server) -> float:
    """That of an OSD starts it, loads its plug-ins, and then only waits."""
    pid = server.pids[0]
    return float(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0])


def ceph(options: Options) -> list[Row]:
    """A Ceph OSD with its four functions, under 4 KiB writes"""
    writes = options.size(10_000)
    loads, start_ups = [], []
    for _ in range(options.rounds(12)):
        with scratch() as bare, scratch() as ours:
            with ExitStack() as stack:
                library = preload(CEPH_FUNCS, {"QUIET": "1"})
                osds = {"bare": ceph_osd(bare, []), "ours": ceph_osd(ours, library)}
                with ThreadPoolExecutor(len(osds)) as pool:
                    enter: Callable[[AbstractContextManager[Server]], Server] = stack.enter_context
                    servers = dict(zip(osds, pool.map(enter, osds.values())))
                start_ups.append(main_thread_ns(servers["ours"]) - main_thread_ns(servers["bare"]))
                servers["ours"].pids.append(monitor_of(ours))
                loads.append(cpu_ns_under_load(servers, writes))
            require("functions called", len(report(ours)["functions"]), 4)
    return [
        Row("CPU time a write, bare", bare_ns(loads) / (1e3 * writes), "µs"),
        Row("Added by hwprof", percent_added(loads), "%", 2),
        Row("Added to start-up, plug-ins included", Series(tuple(start_ups)) / 1e6, "ms", 250),
    ]
