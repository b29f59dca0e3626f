"""hwprof start, stop and reset on a running process."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import support
from live_support import host, refusal, total

MS = 1_000_000


@pytest.fixture(params=["perf", "perf-denied"])
def prefix(request):
    return support.confine("perf-denied") if request.param == "perf-denied" else []


def test_only_calls_between_start_and_stop_count(tmp_path, prefix):
    with host(tmp_path, prefix=prefix) as app:
        app.do("step", 10)
        assert app.command("stop") == f"obedient (pid {app.pid}): paused\n"
        app.do("step", 100)
        assert app.calls() == {"step": 10}
        assert app.command("start") == f"obedient (pid {app.pid}): measuring\n"
        app.do("step", 1000)
        app.end()
    row = app.row("step")
    assert (row["calls"], total(row, "allocs"), total(row, "alloc-bytes")) == (1010, 1010, 24240)


def test_reset_zeroes_an_idle_thread_at_once(tmp_path):
    with host(tmp_path) as app:
        app.do("step", 500)
        app.do("nap", 20)
        app.command("reset")
        report = support.report(app.recording)
        assert (report["functions"], report["ring"]["records"]) == ([], 0)
        app.do("step", 7)
        app.do("nap", 0)
        app.end()
    assert app.calls() == {"step": 7, "nap": 1}
    assert support.report(app.recording)["ring"] == {"records": 8, "overwritten": 0}
    time_ns = app.row("nap")["counters"]["time-ns"]
    assert time_ns["min"] == time_ns["max"] == pytest.approx(time_ns["total"], abs=2)


def test_a_paused_process_waits_for_start(tmp_path):
    with host(tmp_path, PAUSED=1) as app:
        app.do("step", 10)
        assert app.calls() == {}
        assert "already paused" in app.command("stop")
        assert "paused until 'hwprof start'" in app.command("reset")
        app.do("step", 10)
        app.command("start")
        assert "already measuring" in app.command("start")
        app.do("step", 3)
        assert app.calls() == {"step": 3}


def test_an_open_call_has_the_cost_of_the_window_alone(tmp_path, prefix):
    with host(tmp_path, prefix=prefix) as app:
        app.do("settle")
        app.do("tell", 200)
        before = time.monotonic_ns()
        app.command("reset")
        app.do("tell", 50)
        app.command("stop")
        window_ns = time.monotonic_ns() - before
        stopped = app.row("resident")
        app.do("tell", 200)
        assert app.row("resident") == stopped
        app.command("start")
        app.do("tell", 30)
        app.command("stop")
        app.end()
    assert (stopped["calls"], stopped["open"], total(stopped, "allocs")) == (1, 1, 50)
    assert 49 * MS <= total(stopped, "cpu-time-ns") <= total(stopped, "time-ns") <= window_ns
    assert total(stopped, "cpu-time-ns") < 100 * MS
    assert total(stopped, "context-switches") >= 1
    assert total(app.row("resident"), "allocs") == 80
    assert 79 * MS <= total(app.row("resident"), "cpu-time-ns") < 150 * MS


def test_a_call_that_ends_in_a_pause_leaves_the_pause_out(tmp_path):
    with host(tmp_path) as app, ThreadPoolExecutor() as pool:
        before = time.monotonic_ns()
        napping = pool.submit(app.do, "nap", 1500)
        support.wait_for(app.calls, "the call")
        app.command("stop")
        window_ns = time.monotonic_ns() - before
        napping.result()
        app.end()
    row = app.row("nap")
    assert (row["calls"], row["open"]) == (1, 0)
    assert 0 < total(row, "time-ns") <= window_ns


def test_counts_are_exact_under_a_budget(tmp_path):
    with host(tmp_path, BUDGET="1%") as app:
        app.do("step", 1_000_000)
        app.command("reset")
        app.do("step", 300_001)
        app.command("stop")
        app.do("step", 300_000)
        app.command("start")
        app.do("step", 5)
        row = app.row("step")
    assert row["measured"] < row["calls"] == 300_006


def test_a_suspended_process_is_commanded_too(tmp_path):
    with host(tmp_path, EVENTS="cpu-time-ns,cpu-migrations") as app:
        app.do("settle")
        app.do("step", 5)
        support.suspend(app.pid)
        app.command("reset")
        assert app.calls() == {"resident": 1}
        os.kill(app.pid, signal.SIGCONT)
        app.do("step", 2)
        app.end()
    assert app.calls() == {"resident": 1, "step": 2}


def test_a_target_is_a_pid_a_file_or_a_folder(tmp_path):
    with host(tmp_path) as ended:
        ended.end()
    with host(tmp_path) as first, host(tmp_path) as second:
        assert support.hwprof("stop", tmp_path, check=True).stdout.count(": paused\n") == 2
        support.hwprof("start", first.recording, check=True)
        first.do("step", 1)
        second.do("step", 1)
        assert (first.calls(), second.calls()) == ({"step": 1}, {})
        second.recording.unlink()
        if os.geteuid() == 0:
            assert second.command("start").endswith(": measuring\n")
        else:
            assert "only root can still read it" in refusal("start", second.pid)


def test_what_cannot_be_commanded_gets_a_reason(tmp_path):
    with host(tmp_path) as exited, host(tmp_path) as killed:
        exited.end()
        copy = tmp_path / "other"
        support.run(["cp", "--sparse=always", killed.recording, copy], check=True)
        assert "copy of" in refusal("stop", copy)
    contents = exited.recording.read_bytes()
    assert "has ended" in refusal("reset", exited.recording)
    assert exited.recording.read_bytes() == contents
    assert "has ended" in refusal("stop", killed.recording)
    assert "has ended" in refusal("stop", tmp_path)
    assert str(exited.pid) in refusal("stop", exited.pid)
    assert "hwprof attach" in refusal("stop", os.getpid())
    assert "not a" in refusal("stop", __file__)
    assert "No such file" in refusal("start", tmp_path / "missing")
    assert "pid" in support.hwprof("reset").stderr


def test_only_the_owner_may_command():
    if os.geteuid() != 0:
        support.machine_lacks("a second user")
    directory = support.scratch_directory()
    analyzer = shutil.copy(support.HWPROF, support.scratch_directory())
    with host(directory) as app:
        app.recording.chmod(0o666)
        for target in (app.recording, app.pid):
            done = support.run([*support.unprivileged(), analyzer, "stop", target])
            assert done.returncode == 2 and "user" in done.stderr
        app.do("step", 1)
        assert app.calls() == {"step": 1}
    with host(directory, prefix=support.unprivileged()) as app:
        support.run([*support.unprivileged(), analyzer, "stop", app.pid], check=True)
        assert "measuring" in app.command("start")


def check_whole(report, threads, window_ns):
    """Nothing is negative, wrapped or out of order. Returns the rows by name."""
    for row in report["functions"]:
        assert row["open"] <= threads and row["measured"] <= row["calls"] < window_ns, row
        assert row["calls"] == sum(thread["calls"] for thread in row["threads"]), row
        for event, figure in row["counters"].items():
            assert 0 <= figure["self"] <= figure["total"] <= threads * window_ns, (event, row)
            order = [figure[key] for key in ("min", "p50", "p90", "p99", "max") if key in figure]
            assert order == sorted(order) and max(order, default=0) <= window_ns, (event, row)
    return {row["name"]: row for row in report["functions"]}


@pytest.mark.parametrize("rounds", [20, pytest.param(1000, marks=pytest.mark.slow)])
def test_commands_under_load_leave_whole_figures(tmp_path, rounds):
    threads, busy_rounds = 3, 0
    with host(tmp_path, prefix=["nice"], RING="1M") as app:
        app.do("storm", threads)
        for round_number in range(rounds):
            before = time.monotonic_ns()
            app.command(*(("reset", "start") if round_number % 2 else ("start", "reset")))
            running = support.report(app.recording)
            app.command("stop")
            window_ns = time.monotonic_ns() - before
            check_whole(running, threads, window_ns)
            rows = check_whole(support.report(app.recording), threads, window_ns)
            if len(rows) < 2:
                continue
            busy_rounds += 1
            # Each end of the window cuts at most one call of outer() on each thread.
            outer, step = rows["outer"], rows["step"]
            assert abs(step["calls"] - 2 * outer["calls"]) <= 4 * threads, rows
            assert abs(step["calls"] - total(step, "allocs")) <= 2 * threads, rows
            assert abs(total(outer, "allocs") - total(step, "allocs")) <= 4 * threads, rows
            assert step["counters"]["allocs"].get("max", 0) <= 1, rows
        app.end()
    assert busy_rounds > rounds // 4


@pytest.mark.parametrize("first, second", [("stop", "start"), ("start", "reset")])
def test_threads_caught_inside_the_probe_leave_the_pause_out(tmp_path, first, second):
    threads, pause_ns = 24, 300 * MS
    with host(tmp_path, prefix=["nice"], RING="1M", PAUSED=1) as app:
        app.do("storm", threads)
        for _ in range(2):
            app.command("reset")
            before = time.monotonic_ns()
            app.command("start")
            support.wait_for(app.calls, "calls")
            os.kill(app.pid, signal.SIGSTOP)
            app.command(first)
            time.sleep(pause_ns / 1e9)
            app.command(second)
            os.kill(app.pid, signal.SIGCONT)
            app.command("stop")
            window_ns = time.monotonic_ns() - before - pause_ns
            time.sleep(pause_ns / 1e9)  # for each thread to run again
            check_whole(support.report(app.recording), threads, window_ns)
        app.end()


def test_commands_that_race_are_all_carried_out(tmp_path):
    with host(tmp_path, prefix=["nice"], RING="1M") as app, ThreadPoolExecutor(6) as pool:
        app.do("storm", 2)
        before = time.monotonic_ns()
        app.command("reset")
        list(pool.map(app.command, ["stop", "reset", "start"] * 20))
        app.command("start", "stop")
        check_whole(support.report(app.recording), 2, time.monotonic_ns() - before)
        app.end()
