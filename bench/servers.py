"""What real servers lose: each round starts one bare and one profiled, on loopback."""

import csv
import math
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from figures import Row, Series, interleave, series_of, take_turns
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


def percent_lost(profiled: Series, bare: Series) -> Series:
    return (bare - profiled) / bare * 100


def on_cpu(index: int) -> Command:
    return ["taskset", "--cpu-list", sorted(os.sched_getaffinity(0))[index]]


@contextmanager
def redis_server(prefix: Command, directory: Path) -> Iterator[int]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*on_cpu(0), *prefix, need("redis-server"), "--bind", "127.0.0.1", "--port", port]
    words = [*map(str, command), "--save", "", "--logfile", "log"]
    log = directory / "log"
    with subprocess.Popen(words, cwd=directory, stderr=subprocess.DEVNULL) as server:
        try:
            while not (log.exists() and "Ready to accept" in log.read_text()):
                if server.poll() is not None:
                    raise Broken(f"redis-server ended with {server.returncode}")
                time.sleep(0.01)
            yield port
        finally:
            server.terminate()


def requests_a_second(port: int, requests: int, pipeline: int) -> float:
    client = [*on_cpu(-1), need("redis-benchmark"), "-h", "127.0.0.1", "-p", port, "--csv"]
    output = run([*client, "-t", "set,get", "-r", 10_000, "-n", requests, "-P", pipeline])
    rates = [float(row["rps"]) for row in csv.DictReader(output.splitlines())]
    return len(rates) / sum(1 / rate for rate in rates)


def redis(options: Options) -> list[Row]:
    """Redis with `HWPROF_FUNCS='*'` and `HWPROF_BUDGET=2%`"""
    requests = options.size(40_000)

    def rates(prefix: Command) -> tuple[float, float]:
        with scratch() as directory:
            with redis_server(prefix, directory) as port:
                requests_a_second(port, requests // 4, 1)  # fills the keys; the budget settles
                plain = requests_a_second(port, requests, 1)
                pipelined = requests_a_second(port, requests * 4, 16)
            if prefix:
                require("calls", total(report(directory), "calls"), 10 * requests, math.inf)
        return plain, pipelined

    runs = {"bare": lambda: rates([]), "ours": lambda: rates(preload("*", {"BUDGET": "2%"}))}
    got = take_turns(options.rounds(61), runs)
    bare, ours = (series_of(got[name], lambda pair: pair[0]) for name in runs)
    bare_16, ours_16 = (series_of(got[name], lambda pair: pair[1]) for name in runs)
    return [
        Row("Bare, SET and GET", bare, "requests/s"),
        Row("Throughput lost", percent_lost(ours, bare), "%", 4),
        Row("Bare, in pipelines of 16", bare_16, "requests/s"),
        Row("Throughput lost, in pipelines", percent_lost(ours_16, bare_16), "%"),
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


def ceph(options: Options) -> list[Row]:
    """A Ceph OSD with its four functions, under 4 KiB writes"""
    objects = options.size(5000)
    # The main thread starts the OSD, loads its plug-ins, and then only waits.
    main_thread = 'echo "main_ns $(cut -d " " -f 1 "/proc/$OSD_PID/task/$OSD_PID/schedstat")"'

    def workload(prefix: Command) -> str:
        for tool in ("ceph-osd", "ceph-mon", "rados", "jq"):
            need(tool)
        with scratch() as directory:
            settings = ["env", f"OBJECTS={objects}", f"WHILE_RUNNING={main_thread}"]
            script = ROOT / "tests" / "workloads" / "ceph-bluestore.sh"
            output = run([*settings, "bash", script, *prefix], directory)
            if prefix:
                require("functions called", len(report(directory)["functions"]), 4)
        return output

    runs = {"bare": lambda: workload([]), "ours": lambda: workload(preload(CEPH_FUNCS))}
    got = take_turns(options.rounds(31), runs)
    bare, ours = (series_of(got[name], lambda text: printed(text, "ops/s")[0]) for name in runs)
    bare_ns, our_ns = (
        series_of(got[name], lambda text: printed(text, "main_ns")[0]) for name in runs
    )
    lost = percent_lost(ours, bare)
    return [
        Row("Bare", bare, "writes/s"),
        Row("Throughput lost", lost, "%", 2),
        Row("CPU time added to start-up, plug-ins included", (our_ns - bare_ns) / 1e6, "ms", 250),
    ]
