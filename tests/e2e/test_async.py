"""Rust's async functions, C++20's coroutines and OpenMP's regions, selected by source name."""

import functools
import json
import re
import subprocess
import time

import attach_support
import exports
import pytest
import support

EVENTS = {"HWPROF_EVENTS": "allocs,cpu-time-ns"}
MS = 10**6

RUST = {
    "optimised": (True, ("-O",)),
    "debug, v0 names": (True, ("-Csymbol-mangling-version=v0",)),
    "Debian's, debug": (False, ()),
}
CXX = [
    pytest.param(("g++", "-O2"), id="gcc"),
    pytest.param(("clang++", "-O2"), id="clang", marks=pytest.mark.slow),
    pytest.param(("g++", "-Os"), id="gcc -Os", marks=pytest.mark.slow),
    pytest.param(("g++", "-O0"), id="gcc -O0", marks=pytest.mark.slow),
    pytest.param(("clang++", "-O0"), id="clang -O0", marks=pytest.mark.slow),
]


@functools.cache
def futures(variant):
    is_current, flags = RUST[variant]
    compiler = support.current_rust() if is_current else support.need("rustc")
    source, output = support.PROGRAMS / "async/futures.rs", support.scratch_directory() / "futures"
    support.run([compiler, "--edition=2021", "-g", *flags, source, "-o", output], check=True)
    return output


def coroutines(variant):
    compiler, *flags = variant
    return support.build("async/coroutines.cc", "-std=c++20", *flags, compiler=compiler)


def scene(program, name, funcs, directory, **settings):
    run = support.profile_unharmed([program, name], funcs, directory, env=EVENTS | settings)
    assert run.returncode == 0
    return run


def counts(row):
    return row["calls"], row["polls"], row["unwound"], row["open"]


def each(row, event="allocs"):
    """The one value that every ended call had."""
    counter = row["counters"][event]
    assert counter["min"] == counter["max"], counter
    return counter["min"]


def paths(run):
    """The paths of measured functions, by the last part of each name."""
    done = support.hwprof("export", "--format=folded", "-o", "-", *run.recordings, check=True)
    stacks = (line.rsplit(" ", 1)[0].split(";") for line in done.stdout.splitlines())
    return {tuple(name.split("::")[-1].split(" [")[0] for name in stack) for stack in stacks}


# ---- Rust ----


@pytest.mark.slow
@pytest.mark.parametrize("variant", RUST)
def test_an_async_fn_of_any_shape_has_a_call_for_each_future(variant, tmp_path):
    funcs = "twice,at_once,large_result,large_frame,generic,Store::method,boxed,panics"
    run = scene(futures(variant), "shapes", funcs + ",with_closure,runs_block", tmp_path)
    report = run.report()
    for name in ("twice", "large_result", "large_frame", "method", "boxed"):
        assert counts(support.function(report, name)) == (10, 20, 0, 0), name
    assert each(support.function(report, "twice")) == 3
    assert counts(support.function(report, "at_once")) == (10, 10, 0, 0)
    assert counts(support.function(report, "panics")) == (10, 20, 10, 0)
    generic = [row for row in report["functions"] if "generic" in row["name"]]
    assert [counts(row) for row in generic] == [(10, 20, 0, 0)] * 2
    for name in ("with_closure", "runs_block"):
        row = support.function(report, name)
        assert (row["calls"], row.get("polls")) == (10, None)
    assert not [row for row in report["functions"] if "with_closure::" in row["name"]]
    assert not [skip for skip in report["skipped"] if "twice" in skip["name"]]


@pytest.mark.slow
def test_a_wait_for_a_measured_callee_is_the_callees_own_time(tmp_path):
    run = support.profile([futures("optimised"), "nested"], "outer,inner", tmp_path, env=EVENTS)
    for_inner, by_itself, in_polls = map(int, run.stdout.split())
    report = run.report()
    outer, inner = (support.function(report, name) for name in ("outer", "inner"))
    assert paths(run) == {("outer",), ("outer", "inner")}
    assert (each(outer), each(inner), outer["counters"]["allocs"]["self"]) == (9, 7, 10)
    for row, part, waited in (
        (inner, "total", for_inner),
        (outer, "self", by_itself),
        (outer, "total", for_inner + by_itself),
    ):
        assert 0.98 * waited < row["counters"]["time-ns"][part] < 1.02 * waited + in_polls
    assert outer["counters"]["cpu-time-ns"]["total"] < by_itself / 4


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"HWPROF_BUDGET": "1%"}, {"HWPROF_STACKS": "1"}], ids=str)
def test_a_future_is_followed_from_thread_to_thread(settings, tmp_path):
    run = scene(futures("optimised"), "threads", "twice", tmp_path, **settings)
    support.hwprof("save", *run.recordings, "-o", tmp_path / "saved", check=True)
    for report in (run.report(), support.report(tmp_path / "saved")):
        row = support.function(report, "twice")
        assert (counts(row), each(row)) == ((20000, 40000, 0, 0), 3)
        assert row["counters"]["allocs"]["total"] == 60000


@pytest.mark.slow
def test_futures_that_complete_at_once_are_recorded_whole(tmp_path):
    report = scene(futures("optimised"), "brief", "at_once", tmp_path).report()
    row = support.function(report, "at_once")
    assert (counts(row), each(row), row["wait_ns"]) == ((20000, 20000, 0, 0), 2, 0)
    assert row["counters"]["allocs"]["total"] == 40000
    for counter in row["counters"].values():
        assert counter["mean"] * 20000 == pytest.approx(counter["total"], rel=0.02)


def check_unfinished(row):
    """Both programs leave three calls pending for 30 ms, and never start seven."""
    assert row["open"] == 3 and row["calls"] - row["unwound"] == 8
    assert row["counters"]["time-ns"]["total"] >= 90 * MS


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["optimised", "debug, v0 names"])
def test_a_dropped_future_is_unwound_and_a_pending_one_is_open(variant, tmp_path):
    run = scene(futures(variant), "unfinished", "twice", tmp_path, HWPROF_EVENTS="cpu-time-ns")
    row = support.function(run.report(), "twice")
    assert row["unwound"] == 30
    check_unfinished(row)


class Commanded:
    def __init__(self, process):
        self.process = process

    def do(self, count):
        print(count, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def command(self, *words):
        support.hwprof(words[0], self.process.pid, *words[1:], check=True)

    def row(self):
        return support.function(support.report(self.process.pid), "twice")


@pytest.fixture
def commanded(tmp_path, request):
    prefix = support.preload("twice", EVENTS) if getattr(request, "param", True) else []
    command = [*prefix, futures("optimised"), "commanded"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background(command, cwd=tmp_path, **pipes) as process:
        yield Commanded(process)


@pytest.mark.slow
def test_a_pending_future_counts_from_a_reset_on_and_not_in_a_pause(commanded):
    commanded.do(4)
    commanded.do(-1)
    time.sleep(1)
    start = time.monotonic_ns()
    commanded.command("reset")
    assert counts(commanded.row()) == (3, 0, 0, 3)
    commanded.command("stop")
    paused = time.monotonic_ns()
    time.sleep(0.5)
    paused = time.monotonic_ns() - paused
    commanded.command("start")
    commanded.do(-3)
    most = time.monotonic_ns() - start - paused
    row = commanded.row()
    assert (counts(row), each(row)) == ((3, 3, 0, 0), 2)
    assert 0 < row["counters"]["time-ns"]["max"] <= 1.02 * most


@pytest.mark.slow
@pytest.mark.parametrize("commanded", [False], indirect=True)
def test_a_future_that_began_before_an_attach_is_marked(commanded, tmp_path):
    attach_support.require_the_right_to_trace()
    commanded.do(2)
    commanded.command("attach", "-f", "twice", "-e", "allocs", "-o", tmp_path / "attached.hwp")
    commanded.do(5)
    commanded.do(-7)
    row = commanded.row()
    assert (counts(row), each(row)) == ((7, 12, 0, 0), 3)
    assert row["counters"]["time-ns"]["partial_calls"] == 2
    assert row["counters"]["time-ns"]["bound"] == "lower"
    commanded.do(1)
    commanded.command("detach")
    commanded.do(-1)


@pytest.mark.slow
def test_past_a_million_pending_futures_the_count_holds_and_memory_stops_growing(commanded):
    def private_kib():
        status = attach_support.status(commanded.process.pid)
        return int(status["RssAnon"].split()[0])

    commanded.do(1_100_000)
    full = private_kib()
    commanded.do(200_000)
    assert full < 300_000 and private_kib() - full < 20_000
    commanded.do(-1_300_000)
    row = commanded.row()
    assert counts(row) == (1_300_000, 2_600_000, 0, 0)
    assert row["counters"]["allocs"]["total"] == 3 * 1_300_000
    assert row["counters"]["time-ns"]["bound"] == "lower"


@pytest.mark.slow
def test_explain_finds_the_callee_that_slow_calls_await(tmp_path):
    run = scene(futures("optimised"), "tail", "request,lookup", tmp_path)
    done = support.hwprof("explain", "request", "--format=json", *run.recordings, check=True)
    (found,) = json.loads(done.stdout)["functions"]
    assert found["causes"][0]["cause"] == "awaiting"
    assert "lookup" in json.dumps(found["callee"])


@pytest.mark.slow
def test_an_inlined_body_is_located_and_estimated(tmp_path):
    command = [futures("optimised"), "inlined"]
    done = support.hwprof("record", "-f", "inlined_body", "--", *command, cwd=tmp_path)
    text = " ".join(done.stderr.split())
    assert "its body is inlined everywhere, into 'futures::has_inlined'" in text
    assert re.search(r"Estimates from samples.*~\d+ ms.*inlined_body", text), done.stderr


# Too new for the clippy that checks tests/programs.
LOOKALIKES = """
use std::{future::Future, hint::black_box, pin::Pin, task::*};

struct Yield(bool);
impl Future for Yield {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

fn step(future: impl Future<Output = ()>, polls: usize) {
    let mut task: Pin<Box<dyn Future<Output = ()>>> = black_box(Box::pin(future));
    for _ in 0..polls {
        let _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }
}

async fn endless() {
    loop { Yield(false).await }
}

fn main() {
    step(endless(), 5);
    let closure = async || Yield(false).await;
    (0..10).for_each(|_| step(closure(), 2));
}
"""


@pytest.fixture(scope="module")
def lookalikes():
    return build_lookalikes("-O")


def build_lookalikes(*flags):
    program = support.scratch_directory() / "lookalikes"
    program.with_suffix(".rs").write_text(LOOKALIKES)
    flags += ("--edition=2021", "-g", "-Cpanic=abort", "-Csymbol-mangling-version=v0")
    command = [support.current_rust(), *flags, program.with_suffix(".rs"), "-o", program]
    support.run(command, check=True)
    return program


@pytest.mark.slow
def test_an_async_closure_has_a_call_for_each_future(lookalikes, tmp_path):
    (row,) = scene(lookalikes, "", "main::*,!*drop_in_place*", tmp_path).report()["functions"]
    assert counts(row) == (10, 20, 0, 0)


@pytest.mark.slow
def test_an_async_fn_that_passes_for_a_closure_is_pointed_out(lookalikes, tmp_path):
    (skip,) = scene(lookalikes, "", "endless", tmp_path).report()["skipped"]
    body = re.search(r"select '(.*)' to count its polls", skip["reason"])[1]
    (row,) = scene(lookalikes, "", body, support.scratch_directory()).report()["functions"]
    assert row["calls"] == 5 and row["shows_polls"]


@pytest.mark.slow
def test_a_row_that_only_builds_an_endless_future_says_so(tmp_path):
    (row,) = scene(build_lookalikes(), "", "endless", tmp_path).report()["functions"]
    assert re.search("only the code that builds.*select '.*closure", row["caveats"][0]["text"])


# ---- C++ ----


@pytest.mark.parametrize("variant", CXX)
def test_a_coroutine_of_any_shape_has_a_call_for_each_frame(variant, tmp_path):
    run = scene(coroutines(variant), "shapes", "lazy,eager,huge,throws,method", tmp_path)
    report = run.report()
    rows = {name: support.function(report, name) for name in ("lazy", "eager", "huge")}
    assert (counts(rows["lazy"]), each(rows["lazy"])) == ((10, 20, 0, 0), 3)
    # Its first poll allocates its frame too.
    assert (counts(rows["eager"]), each(rows["eager"])) == ((10, 15, 0, 0), 4)
    assert counts(rows["huge"]) == (10, 20, 0, 0)
    assert counts(support.function(report, "throws")) == (10, 20, 10, 0)
    assert counts(support.function(report, "method<int>")) == (10, 20, 0, 0)
    assert not [row["name"] for row in rows.values() if row.get("caveats")]


@pytest.mark.parametrize("variant", CXX)
def test_a_coroutine_begins_when_its_body_does(variant, tmp_path):
    report = scene(coroutines(variant), "beginnings", "crowded,straight", tmp_path).report()
    assert counts(support.function(report, "crowded")) == (10, 30, 0, 0)
    assert counts(support.function(report, "straight")) == (10, 10, 0, 0)


@pytest.mark.parametrize("variant", CXX)
def test_a_coroutine_that_may_begin_before_its_body_is_marked(variant, tmp_path):
    run = scene(coroutines(variant), "beginnings", "prepared,crowded", tmp_path)
    report = run.report()
    row = support.function(report, "prepared")
    if variant == ("clang++", "-O2"):
        assert [caveat["kind"] for caveat in row["caveats"]] == ["early"]
        assert row["counters"]["time-ns"]["bound"] == "upper"
        slowest = support.hwprof("slowest", "prepared", *run.recordings, check=True).stdout
        assert "median is <" in " ".join(slowest.split()) and "\n 1. <" in slowest
        trace = json.loads(exports.exported(run, "a.json", "--format", "trace"))
        calls = [it for it in trace["traceEvents"] if "time-ns" in it.get("args", {})]
        bounds = {("prepared" in it["name"], it["args"].get("time-ns.bound")) for it in calls}
        assert bounds == {(True, "upper"), (False, None)}
    else:
        assert counts(row) == (10, 20, 0, 0) and not row.get("caveats")
    assert not support.function(report, "crowded").get("caveats")


@pytest.mark.parametrize("variant", CXX)
def test_a_coroutine_that_ends_in_its_ramp_is_counted_or_marked(variant, tmp_path):
    names = "placed,placed_straight,seldom"
    report = scene(coroutines(variant), "beginnings", names, tmp_path).report()
    assert support.function(report, "seldom")["calls"] == 10
    counted = [row for row in report["functions"] if row["calls"] == 10]
    marked = [row for row in report["functions"] if row.get("calls_bound") == "lower"]
    assert len(counted + marked + report["uncalled_caveats"]) == 3
    assert len(counted) == 3 or variant[0] == "g++"


@pytest.mark.parametrize("variant", CXX)
def test_the_parts_of_a_measured_coroutine_are_not_listed_as_skipped(variant, tmp_path):
    report = scene(coroutines(variant), "beginnings", "without_r*,straig*", tmp_path).report()
    assert counts(support.function(report, "without_ramp")) == (10, 20, 0, 0)
    assert not report["skipped"]


@pytest.mark.slow
def test_a_coroutine_whose_state_is_not_found_is_said_to_show_polls(tmp_path):
    program = coroutines(("g++", "-O1", "-fsanitize=null", "-fsanitize-undefined-trap-on-error"))
    report = scene(program, "shapes", "lazy", tmp_path).report()
    assert [row["calls"] for row in report["functions"] if not row.get("shows_polls")] == [10]
    assert len(report["functions"]) == 2


@pytest.mark.parametrize("variant", CXX)
@pytest.mark.parametrize("funcs", ["child", "parent,child"])
def test_a_poll_ends_where_it_passes_control_on(variant, funcs, tmp_path):
    report = scene(coroutines(variant), "transfer", funcs, tmp_path).report()
    child = support.function(report, "child")
    assert (counts(child), each(child)) == ((100, 200, 0, 0), 7)
    if "parent" in funcs:
        parent = support.function(report, "parent")
        assert counts(parent) == (1, 101, 0, 0)
        assert parent["counters"]["allocs"]["self"] == 1 + 100 * 11
        assert parent["counters"]["time-ns"]["total"] >= child["counters"]["time-ns"]["total"]


@pytest.mark.parametrize("variant", CXX)
def test_a_destroyed_coroutine_is_unwound_and_a_suspended_one_is_open(variant, tmp_path):
    run = scene(coroutines(variant), "unfinished", "lazy", tmp_path, HWPROF_EVENTS="cpu-time-ns")
    row = support.function(run.report(), "lazy")
    assert row["unwound"] == 20
    check_unfinished(row)


@pytest.mark.parametrize("variant", CXX)
def test_a_coroutine_may_end_on_one_thread_before_it_returns_on_another(variant, tmp_path):
    row = support.function(scene(coroutines(variant), "threads", "hops", tmp_path).report(), "hops")
    assert (counts(row), each(row)) == ((6000, 6000 * 21, 0, 0), 21)


@pytest.mark.parametrize("funcs", ["with_region", "allocate"])
def test_a_region_that_spans_an_await_is_no_recursion(funcs, tmp_path):
    run = scene(coroutines(("g++", "-O2")), "regions", funcs, tmp_path)
    row = support.function(run.report(), "waiting")
    assert (row["calls"], row["unwound"], row["open"]) == (8, 0, 0)
    # The first waits for 2 ms, and the last for 16.
    assert row["counters"]["time-ns"]["total"] >= 72 * MS
    assert all(path.count("waiting") <= 1 for path in paths(run))


def test_the_probes_cost_is_in_neither_a_poll_nor_its_caller(tmp_path):
    """Both do next to nothing, so nearly all of the time that passes is the probe's."""
    shares = []
    for attempt in range(3):
        (directory := tmp_path / str(attempt)).mkdir()
        command, env = [coroutines(("g++", "-O2")), "idles"], {"HWPROF_EVENTS": "cpu-time-ns"}
        run = support.profile(command, "idle,idles", directory, env=env)
        report = run.report()
        assert counts(support.function(report, "idle")) == (100, 100_000, 0, 0)
        charged = support.function(report, "idles")["counters"]["cpu-time-ns"]["total"]
        shares.append(charged / int(run.stdout))
    assert min(shares) < 0.5  # it is near 1 without calibration


def test_every_output_tells_of_the_polls(tmp_path):
    run = scene(coroutines(("g++", "-O2")), "shapes", "lazy", tmp_path)

    def output(*words):
        return " ".join(support.hwprof(*words, *run.recordings, check=True).stdout.split())

    assert "between its 20 polls" in output("report", "--function", "lazy")
    assert "[20 polls]" in output("report", "--format", "table")
    assert re.search(r",polls,wait_ns .*,20,\d+$", output("report", "--format", "csv"))
    events = json.loads(output("export", "--format", "trace", "-o", "-"))["traceEvents"]
    assert [event["ph"] for event in events if "lazy" in event["name"]] == ["b", "e"] * 10


# ---- OpenMP ----


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.slow)])
def test_a_task_within_an_unoptimised_region_is_selected(compiler, tmp_path):
    program = support.build("async/openmp.c", "-fopenmp", "-O0", "-g", compiler=compiler)
    report = support.profile_unharmed([program], "with_task", tmp_path, env=EVENTS).report()
    assert sorted(row["calls"] for row in report["functions"]) == [5, 5, 10]


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.slow)])
def test_a_function_selects_the_bodies_of_its_openmp_regions(compiler, tmp_path):
    program = support.build("async/openmp.c", "-fopenmp", compiler=compiler)
    report = support.profile_unharmed([program], "two_regions", tmp_path, env=EVENTS).report()
    assert support.function(report, "two_regions")["calls"] == 5
    bodies = [row for row in report["functions"] if row["name"] != "two_regions"]
    assert sorted(row["calls"] for row in bodies) == [10, 15]
    assert all(row["name"].startswith("two_regions") for row in bodies)
