"""What attaching costs: the host's standstill, the wait for ceph-osd, and what a detach leaves."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from figures import Row, Series, Unavailable, interleave, series_of, take_turns
from harness import (
    BUILD,
    Broken,
    Options,
    elapsed_ms,
    need,
    report,
    require,
    run,
    scratch,
    total,
)
from servers import CEPH_FUNCS, ceph_osd

HWPROF = BUILD / "analyzer" / "hwprof"
THREADS = 100
RESIDENTS = THREADS - 3
SETTLE_S = 0.05
FOUR_FUNCS = "BlueStore::" + CEPH_FUNCS  # KStore has a _kv_sync_thread too


@contextmanager
def host(threads: int) -> Iterator[tuple[int, Callable[[str], float]]]:
    """The pid of bench/standstill, and a way to ask it."""
    command = [str(BUILD / "bench" / "standstill"), str(threads)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(question: str) -> float:
            assert process.stdout
            time.sleep(SETTLE_S)
            print(question, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise Broken(f"the host ended with {process.wait()}")
            return float(answer.split()[1])

        yield process.pid, ask


def gaps_ms(funcs: str, open_calls: int) -> tuple[float, float]:
    """During an attach, and during the detach."""
    with scratch() as directory, host(THREADS) as (pid, ask):
        ask("gap")
        run([HWPROF, "attach", pid, "-f", funcs], directory)
        attaching = ask("gap")
        require("open calls", total(report(directory), "open"), open_calls, open_calls + 2)
        ask("gap")
        run([HWPROF, "detach", pid], directory)
        return attaching, ask("gap")


def idle_gaps_ms() -> tuple[float, float]:
    with host(THREADS) as (_, ask):
        ask("gap")
        return ask("gap"), ask("gap")


def call_ns(calls: int, attaches: bool) -> float:
    with scratch() as directory, host(1) as (pid, ask):
        ask("call 1000")
        if attaches:
            run([HWPROF, "attach", pid, "-f", "step"], directory)
            ask("call 1000")
            run([HWPROF, "detach", pid], directory)
        cost = ask(f"call {calls}")
        if attaches:
            require("calls", total(report(directory), "calls"), 1000)
        return cost


@contextmanager
def osd() -> Iterator[int]:
    """The pid of a new OSD that has served some writes. It runs from a copy of the program, since
    bpftrace's probes go into every process that maps the file."""
    with scratch() as folder:
        shutil.copy(need("ceph-osd"), folder)
        with ceph_osd(folder, ["env", f"PATH={folder}:{os.environ['PATH']}"]) as server:
            yield server.pids[0]


def hwprof_ms(pid: int, directory: Path) -> float:
    elapsed = elapsed_ms([HWPROF, "attach", pid, "-f", FOUR_FUNCS], directory)
    run([HWPROF, "detach", pid], directory)
    recording = report(directory)
    require("functions", len(recording["functions"]) + len(recording["uncalled"]), 4)
    return elapsed


def bpftrace_ms(pid: int) -> float:
    """Until its first output, which it reads only once every probe is attached."""
    listed = json.loads(run([HWPROF, "list", "--format", "json", pid, FOUR_FUNCS]))
    program = os.readlink(f"/proc/{pid}/exe")
    require("copies of the OSD", int(not os.path.samefile(program, need("ceph-osd"))), 1)
    places = [f"{program}:{function['symbol']}" for function in listed["functions"]]
    require("functions", len(places), 4)
    script = 'interval:ms:5 { printf("ready\\n"); }' + "".join(
        f"uprobe:{place} {{ @start{i}[tid] = nsecs; }}"
        f"uretprobe:{place} {{ @time{i} = stats(nsecs - @start{i}[tid]); }}"
        for i, place in enumerate(places)
    )
    command = [need("bpftrace"), "-B", "line", "-p", str(pid), "-e", script]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
        is_ready = b"ready\n" in (tracer.stdout or ())
        elapsed = (time.perf_counter() - start) * 1e3
        tracer.send_signal(signal.SIGINT)
        tracer.communicate()
    if not is_ready:
        raise Unavailable("bpftrace cannot attach; it needs root")
    return elapsed


def on_a_new_osd() -> dict[str, Series]:
    """A second attach would find the core in place, so each round has an OSD of its own."""
    with scratch() as directory, osd() as pid:
        runs = {"hwprof": lambda: hwprof_ms(pid, directory), "bpftrace": lambda: bpftrace_ms(pid)}
        return interleave(1, runs)


def joined(rounds: list[dict[str, Series]] | str, name: str) -> Series:
    missing = rounds if isinstance(rounds, str) else max(each[name].missing for each in rounds)
    return Series(missing=missing) if missing else series_of(rounds, lambda r: r[name].values[0])


def attach(options: Options) -> list[Row]:
    """Attaching to a running process, and detaching"""
    doctor = json.loads(run([HWPROF, "doctor", "--format", "json", "-e", "time-ns"]))
    if doctor["machine"]["attach"] == "none":
        raise Unavailable("this user may not attach; see hwprof doctor")
    runs = {
        "idle": idle_gaps_ms,
        "plain": lambda: gaps_ms("step", 0),
        "open": lambda: gaps_ms("step,resident", RESIDENTS),
    }
    gaps = take_turns(options.rounds(21), runs)
    calls = options.size(50_000_000)
    costs = interleave(
        options.rounds(31),
        {"bare": lambda: call_ns(calls, False), "detached": lambda: call_ns(calls, True)},
    )
    osds = take_turns(options.rounds(7), {"osd": on_a_new_osd})["osd"]
    ours, theirs = joined(osds, "hwprof"), joined(osds, "bpftrace")

    def gap(name: str, index: int) -> Series:
        return series_of(gaps[name], lambda pair: pair[index])

    return [
        Row(f"Longest standstill of {THREADS} threads, left alone", gap("idle", 0), "ms"),
        Row("During an attach", gap("plain", 0), "ms", 10),
        Row("During the detach", gap("plain", 1), "ms", 10),
        Row(f"During an attach that finds {RESIDENTS} open calls", gap("open", 0), "ms", 10),
        Row("During that detach", gap("open", 1), "ms", 10),
        Row("`hwprof attach` to `ceph-osd`, four functions", ours, "ms"),
        Row("bpftrace, until the same are attached", theirs, "ms"),
        Row("hwprof / bpftrace", ours / theirs, at_most=0.5),
        Row("A call in a process that was left alone", costs["bare"], "ns"),
        Row("After a detach / left alone", costs["detached"] / costs["bare"], at_most=1.05),
    ]
