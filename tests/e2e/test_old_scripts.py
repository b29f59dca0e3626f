"""Command lines of the manual of commit b2ea7f6, and what a script would read of their output.

The changelog lists what has changed since. All of this also passes with a build of that commit as
HWPROF_BUILD. test_interface.py has the names of the options, and the keys of report and list.
"""

import json
import re
import subprocess

import pytest

import live_support
import support
from test_interface import missing_keys

EXPLAIN_KEYS = {
    "": "schema functions",
    "functions": "name calls slow_calls from_totals preempted stacks typical slow gap_ns causes "
    "cannot_see",
    "functions.preempted": "calls ns",
    "functions.stacks": "calls ns frames",
    "functions.stacks.frames": "name module inlined file line",
}
DIFF_KEYS = {
    "": "schema statistic significance base new functions appeared vanished took_turns warnings "
    "failed",
    "base": "label runs",
    "functions": "name events",
    "functions.events.calls": "base new change_percent runs by_median fails verdict "
    "interval_percent p_value",
    "appeared": "name calls time_ns",
}
SERIES = """calls_total unwound_calls_total open_calls time_seconds_total cpu_time_seconds_total
    self_time_seconds_total events_total call_duration_seconds process_running
    process_paused event_available omitted_functions"""
EVENTS = [
    "task-clock,CS,minor-faults,major-faults,allocs,alloc-bytes,frees",
    "cpu-clock,page-faults,read-bytes,write-bytes,io-calls,fsyncs",
    "cycles:u,cache-references,branches,ref-cycles,bus-cycles,stalled-cycles-frontend",
    "stalled-cycles-backend,L1-dcache-load-misses,LLC-loads,dTLB-store-misses,r01c2",
    "cpu-migrations,cgroup-switches,alignment-faults,emulation-faults,syscalls",
]
SORT_KEYS = "total self mean min median p90 p95 p99 max calls name cs cpu-time-ns.p99"


@pytest.fixture(name="sh")
def shell(tmp_path):
    """Runs a command line in a folder that has ./app, which calls step as often as it is told."""
    (tmp_path / "app").symlink_to(support.build("record/steps.c"))
    settings = {"PATH": f"{support.HWPROF.parent}:/usr/bin:/bin", "LIBRARY": support.LIBRARY}

    def run(line, status=0):
        done = support.run(["sh", "-ec", line], cwd=tmp_path, env=settings)
        assert done.returncode == status, f"{line}: {done.stderr}"
        return done

    return run


def calls(done):
    return {row["name"]: row["calls"] for row in json.loads(done.stdout)["functions"]}


@pytest.mark.parametrize(
    "settings",
    [
        "HWPROF_RING=0 HWPROF_STACKS=all HWPROF_READ=read HWPROF_PAUSED=0 HWPROF_QUIET=0",
        "HWPROF_RING=64M HWPROF_STACKS=100 HWPROF_READ=rdpmc HWPROF_OUTPUT=%e.%h.%p.hwp",
        "HWPROF_STACKS=2ms HWPROF_READ=auto HWPROF_DEBUG_PATH=/a:/b",
        "HWPROF_STACKS=off HWPROF_BUDGET=2%",
        *(f"HWPROF_EVENTS={events}" for events in EVENTS),
    ],
)
def test_the_library_takes_its_settings(sh, settings):
    said = sh(f"{settings} LD_PRELOAD=$LIBRARY HWPROF_FUNCS=step ./app 30 0").stderr
    assert not re.search("HWPROF_(RING|STACKS|READ|PAUSED|QUIET|BUDGET|EVENTS)|unknown", said)
    assert calls(sh("hwprof report --format json")) == {"step": 30}


def test_selectors(sh, tmp_path):
    (tmp_path / "hot.txt").write_text("# The hot path\nst?p  # a glob\n")
    for selector in '::step step() "step" /^st.p$/ ste*@steps step,!main @hot.txt'.split():
        rows = json.loads(sh(f"hwprof list --format json ./app '{selector}'").stdout)["functions"]
        assert (rows[0]["name"], rows[0]["patchable"], rows[0]["reason"]) == ("step", True, None)


def test_record_and_report(sh, tmp_path):
    done = sh("hwprof record -q -e cs,cpu-time-ns -f main,step -o a.hwp -- ./app 30 7", 7)
    assert done.stdout == "465\n"
    assert (tmp_path / "a.hwp").stat().st_mode & 0o777 == 0o600
    for text in done.stderr, sh("hwprof a.hwp").stdout, sh("hwprof report -f step .").stdout:
        assert "Performance counter stats for 'step (thread 0)' (30 calls):\n" in text
        assert re.search(r"^ *[\d,]+ context-switches\b.*\n *[\d,.]+ avg context-sw", text, re.M)
    for key in SORT_KEYS.split():
        assert len(calls(sh(f"hwprof report --format json -t 0 -s {key} -n 1"))) == 1
    done = sh("hwprof record -f step --format json --report - -- sh -c './app 3 0 >/dev/null'")
    assert calls(done) == {"step": 3}
    assert sh("hwprof record -q --no-report -f '' -- ./app 3 0").stderr == ""


@pytest.mark.parametrize(
    "line, status",
    [
        ("hwprof --version", 0),
        ("hwprof record -f step -- ./absent", 127),
        ("touch plain; hwprof record -f step -- ./plain", 126),
        ("hwprof record -f step -- sh -c 'kill $$'", 128 + 15),
        ("hwprof record -f step -r 2 -- ./app 1 3", 3),
        ("hwprof record -f step --ring much -- ./app 1 0", 2),
        ("hwprof report absent.hwp", 2),
        ("touch empty.hwp; hwprof report empty.hwp", 2),
        ("hwprof report app", 2),
        ("hwprof list ./app absent", 0),
        ("hwprof list ./app '/(/'", 2),
        ("hwprof list ./absent step", 2),
        ("hwprof compare -r 3 -f step './app 1 0' './app 1 1'", 2),
    ],
)
def test_exit_status(sh, line, status):
    sh(line, status)


def test_explain_and_export(sh, tmp_path):
    sh("hwprof record -e cpu-time-ns,cs,page-faults --stacks all -f step -- ./app 300 0")
    document = json.loads(sh("hwprof explain --format json step").stdout)
    assert missing_keys(document, EXPLAIN_KEYS) == []
    starts = {"a.html": b"<!", "a.pb.gz": b"\x1f\x8b", "a.svg": b"<", "trace.json": b"{"}
    for name, start in starts.items():
        sh(f"hwprof export -o {name}")
        assert (tmp_path / name).read_bytes().startswith(start)
    folded = sh("hwprof export --format folded -e calls -f step -t 0 --no-native -o -").stdout
    assert folded == "step 300\n"
    trace = sh("hwprof export --format trace --from 0s --to 1000s --max-calls 5 -o -").stdout
    slices = [event for event in json.loads(trace)["traceEvents"] if event["ph"] == "X"]
    assert len(slices) == 5 and "page-faults" in slices[0]["args"]


def test_a_gate(sh):
    gate = "--fail-above calls=0% --significance 0.01 --statistic auto --format json"
    done = sh(f"hwprof compare -f step -r 3 --warmup 0 -o runs {gate} './app 10 0' './app 20 0'", 1)
    assert json.loads(done.stdout)["failed"]
    assert "\nFAILED" in sh("hwprof diff --fail-above calls=0% runs/base runs/new", 1).stdout
    sh("hwprof record --no-report -f main,step -r 3 -o after -- ./app 5 0")
    document = json.loads(sh(f"hwprof diff --all --function step {gate} runs/base after").stdout)
    assert document["functions"][0]["events"]["calls"]["verdict"] == "better"
    document = json.loads(sh("hwprof diff --format json runs/base after").stdout)
    assert missing_keys(document, DIFF_KEYS) == []


def test_a_live_process(sh, tmp_path):
    settings = {"LD_PRELOAD": support.LIBRARY, "HWPROF_FUNCS": "step", "HWPROF_PAUSED": 1}
    settings["HWPROF_EVENTS"] = live_support.EVENTS
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    program = support.build("live/obedient.c")
    with support.background([program], cwd=tmp_path, env=settings, **pipes) as process:
        host = live_support.Host(process, tmp_path)
        for steps, line in (1, f"start {host.pid}"), (2, "reset ."), (4, "stop hwprof.*.hwp"):
            host.do("step", steps)
            sh(f"hwprof {line}")
        host.do("step", 8)
        assert calls(sh(f"hwprof report --format json {host.pid}")) == {"step": 4}
        assert "step" in sh(f"hwprof top --batch --totals -d 0.1 --count 1 {host.pid}").stdout
        with live_support.server(tmp_path) as server:
            labels = {"program": "obedient", "pid": host.pid, "function": "step"}
            assert server.sample("hwprof_calls_total", **labels) == 4
            assert server.sample("hwprof_events_total", event="alloc-bytes", **labels) == 4 * 24
            types = re.findall(r"^# TYPE hwprof_(\w+)", server.get("/metrics").decode(), re.M)
            assert set(SERIES.split()) <= set(types)
            server.get("/debug/pprof/profile?seconds=0&event=allocs")
        host.end()
