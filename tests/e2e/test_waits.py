"""The waits events divide each call's time off the CPU by what it waited for."""

import contextlib
import functools
import json
import platform
import re
import subprocess
import time
from pathlib import Path

import attach_support
import go_support
import pytest
import servers
import support
import test_cases

KINDS = ["lock-wait", "disk-wait", "net-wait", "sleep", "run-queue", "other-wait"]
WAITS = {"HWPROF_EVENTS": "waits"}
MS = 1_000_000

# The functions of waits/kinds.c.
PLANTED = {
    "lock-wait": "mutex rwlock condition semaphore system_v futex flock",
    "disk-wait": "fsync fdatasync file_read faults",
    "net-wait": "socket_read recv poll select epoll",
    "sleep": "usleep empty_poll empty_select epoll_timeout",
    "other-wait": "pipe_read pipe_epoll child",
}
STUCK = {"stuck_lock": "lock-wait", "stuck_net": "net-wait", "stuck_sleep": "sleep"}


def in_one_of_three_runs(test):
    """A hypervisor may steal more than a tenth of a 20 ms wait. A fault shows in every run."""

    @functools.wraps(test)
    def attempts(*arguments, **named):
        for _ in range(2):
            with contextlib.suppress(Inexact):
                return test(*arguments, **named)
        return test(*arguments, **named)

    return attempts


class Inexact(AssertionError):
    pass


def expect(holds, *context):
    if not holds:
        raise Inexact(context)


def waits_of(report, name):
    """By kind. They must add up to the time off the CPU."""
    counters = support.function(report, name)["counters"]
    waits = {kind: counters[f"{kind}-ns"]["total"] for kind in KINDS}
    off_cpu = counters["time-ns"]["total"] - counters["cpu-time-ns"]["total"]
    assert sum(waits.values()) == pytest.approx(off_cpu, rel=0.02, abs=100), name
    return waits


def assert_blocked_in(report, name, kind, least=MS):
    waits = waits_of(report, name)
    blocked = sum(waits.values()) - waits["run-queue"]
    expect(waits[kind] >= max(0.9 * blocked, least), name, waits)


def assert_kinds(report, output):
    """Compares with what waits/kinds.c has measured of itself."""
    lines = (line.split() for line in output.splitlines())
    own = {name: [int(figure) for figure in figures] for name, *figures in lines}
    blocked = {name: elapsed - cpu - queued for name, (elapsed, cpu, queued) in own.items()}
    for kind, names in PLANTED.items():
        for name in names.split():
            waits = waits_of(report, f"wait_{name}")
            if blocked[name] > MS:  # a disk may be memory, and a late waiter finds its lock free
                expect(waits[kind] == pytest.approx(blocked[name], rel=0.1), name, waits, own[name])
    expect(sum(blocked[name] > MS for name in own) >= 15, own)
    expect(waits_of(report, "wait_cpu")["run-queue"] >= 0.9 * own["cpu"][2] > MS, own["cpu"])
    both = waits_of(report, "wait_sleep_then_faults")
    expect(both["sleep"] >= 18 * MS, both)
    expect(both["sleep"] + both["disk-wait"] >= 0.9 * blocked["sleep_then_faults"], both)
    expect(both["disk-wait"] > MS / 10 or blocked["faults"] <= MS, both)


@pytest.mark.parametrize(
    "denied, events, more",
    [
        (False, "waits", ""),
        (True, "waits", ""),
        (False, "page-faults,io-calls,fsyncs,waits", ",read,fsync,poll,sem_wait,syscall,epoll_ctl"),
    ],
    ids=["alone", "perf-denied", "beside-other-patches"],
)
@in_one_of_three_runs
def test_each_wait_lands_in_its_event(denied, events, more):
    prefix = support.unprivileged() + (support.confine("perf-denied") if denied else [])
    done = support.profile(
        [support.build("waits/kinds.c")],
        "wait_*" + more,
        support.scratch_directory(),
        env={"HWPROF_EVENTS": events},
        prefix=prefix,
    )
    assert_kinds(done.report(), done.stdout)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@in_one_of_three_runs
def test_a_static_program_has_waits(compiler):
    directory = support.scratch_directory()
    attach_support.require_the_right_to_trace(children_only=True)
    program = support.build("waits/kinds.c", "-static", compiler=compiler)
    options = ["--no-report", "-e", "waits", "-f", "wait_*"]
    done = support.hwprof("record", *options, "--", program, cwd=directory, check=True)
    assert_kinds(support.report(*directory.glob("*.hwp")), done.stdout)


@in_one_of_three_runs
def test_an_attached_program_has_waits():
    directory = support.scratch_directory()
    with attach_support.line_host([support.build("waits/kinds.c"), "pause"], directory) as host:
        host.attach("wait_*", "-e", "waits")
        output = host.process.communicate("\n")[0]
        assert_kinds(host.report(), output)


@pytest.mark.parametrize("source, flags", [("locks.cc", ["-std=c++20"]), ("locks.rs", [])])
@in_one_of_three_runs
def test_the_locks_of_cxx_and_rust_are_locks(source, flags):
    directory = support.scratch_directory()
    program = support.build(f"waits/{source}", *flags)
    report = support.profile_unharmed([program], "*wait_*@locks", directory, env=WAITS).report()
    names = "mutex shared_mutex semaphore future" if flags else "mutex rwlock channel"
    for name in names.split():
        assert_blocked_in(report, f"wait_{name}", "lock-wait")


@go_support.ONLY_WHERE_MEASURED
@pytest.mark.parametrize(
    "go", ["debian", *(pytest.param(go, marks=pytest.mark.slow) for go in ("current", "oldest"))]
)
@in_one_of_three_runs
def test_a_goroutine_has_waits(go):
    directory = support.scratch_directory()
    attach_support.require_the_right_to_trace(children_only=True)
    program = go_support.build("waits/kinds.go", go=go)
    options = ["--no-report", "-e", "waits", "-f", "main.wait*"]
    support.hwprof("record", *options, "--", program, cwd=directory, check=True)
    report = support.report(*directory.glob("*.hwp"))
    for name in ("Mutex", "RWMutex", "Cond", "Channel", "Select"):
        assert_blocked_in(report, f"main.wait{name}", "lock-wait")
    mutex = longest_wait(directory, "main.waitMutex")
    assert mutex["lock"].startswith("main.tableLock") and "main.waitMutex" in mutex["stack"]
    assert_blocked_in(report, "main.waitSleep", "sleep", least=45 * MS)
    assert_blocked_in(report, "main.waitSocket", "net-wait")
    assert_blocked_in(report, "main.waitPipe", "other-wait")
    sync = waits_of(report, "main.waitSync")
    if sum(sync.values()) - sync["run-queue"] > MS:
        assert_blocked_in(report, "main.waitSync", "disk-wait", least=0)


@in_one_of_three_runs
def test_open_calls_and_windows_have_waits():
    directory = support.scratch_directory()
    command = [*support.preload("stuck_*", WAITS), support.build("waits/stuck.c")]
    with support.background(command, cwd=directory, stdin=subprocess.PIPE) as process:

        def has_waited(least):
            report = list(directory.glob("*.hwp")) and support.report(process.pid)
            rows = [row for row in report["functions"] if row["calls"]] if report else []
            return len(rows) == 3 and all(
                row["counters"]["time-ns"]["total"] > least for row in rows
            )

        support.wait_for(lambda: has_waited(300 * MS), "the calls")
        began = time.monotonic_ns()
        support.hwprof("reset", process.pid, check=True)
        support.wait_for(lambda: has_waited(50 * MS), "the window")
        support.hwprof("stop", process.pid, check=True)
        window = time.monotonic_ns() - began
        live = support.report(process.pid)
        time.sleep(0.2)
        process.communicate("")
    for report in (live, support.report(*directory.glob("*.hwp"))):
        for name, kind in STUCK.items():
            assert_blocked_in(report, name, kind, least=45 * MS)
            assert waits_of(report, name)[kind] < window


def longest_wait(directory, name):
    done = support.hwprof("slowest", name, "--format", "json", directory, check=True)
    waits = json.loads(done.stdout)["calls"][0]["waits"]
    expect(waits, name)  # a late waiter finds its lock free
    return waits[0]


@in_one_of_three_runs
def test_slow_calls_say_which_lock_and_which_file():
    directory = support.scratch_directory()
    command = [support.build("waits/kinds.c")]
    report = support.profile(command, "wait_*", directory, env=WAITS).report()
    mutex = longest_wait(directory, "wait_mutex")
    assert (mutex["kind"], mutex["lock"], mutex["count"]) == ("lock-wait", "table_lock", 1)
    assert mutex["ns"] == pytest.approx(waits_of(report, "wait_mutex")["lock-wait"], rel=0.02)
    assert {"wait_mutex", "main"} <= set(mutex["stack"])
    assert longest_wait(directory, "wait_rwlock")["lock"].startswith("tree+")
    assert longest_wait(directory, "wait_flock")["file"] == str(directory / "table.data")
    if waits_of(report, "wait_fsync")["disk-wait"]:
        sync = longest_wait(directory, "wait_fsync")
        assert (sync["kind"], sync["file"]) == ("disk-wait", str(directory / "table.data"))
    assert "for the lock table_lock" in support.hwprof("slowest", "wait_mutex", directory).stdout


@in_one_of_three_runs
def test_a_selected_function_that_begins_with_its_system_call_has_its_waits():
    directory = support.scratch_directory()
    command = [support.build("waits/kinds.c")]
    report = support.profile(command, "wait_flock,flock", directory, env=WAITS).report()
    assert_blocked_in(report, "flock", "lock-wait")
    assert_blocked_in(report, "wait_flock", "lock-wait")
    wait = longest_wait(directory, "wait_flock")
    assert (wait["function"], wait["system_call"]) == ("flock", "flock")
    if platform.machine() == "x86_64":
        assert wait["file"] == str(directory / "table.data")


def sleeping_threads(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum((task / "stat").read_text().rpartition(")")[2].split()[0] == "S" for task in tasks)


@in_one_of_three_runs
def test_waits_outlast_an_attach_and_a_detach():
    directory = support.scratch_directory()
    command = [support.build("waits/stuck.c")]
    with attach_support.line_host(command, directory, greets=False) as host:
        host.ask()
        support.wait_for(lambda: sleeping_threads(host.pid) == 4, "the waits")
        before = attach_support.visible_state(host.pid)
        host.attach("stuck_*", "-e", "waits")
        assert attach_support.changed_files(host.pid) >= {"libc.so.6"}
        host.ask()  # the next read is announced by its hook, and ends without the second
        time.sleep(0.2)
        host.detach()
        assert attach_support.visible_state(host.pid) == before
        host.ask()
        host.process.communicate("")
        assert host.process.returncode == 0
    for name, kind in STUCK.items():
        assert_blocked_in(host.report(), name, kind, least=180 * MS)


def hazard(mode, directory):
    command = [support.build("waits/hazards.cc"), mode]
    return support.profile_unharmed(command, "measured_*", directory, env=WAITS)


def test_a_cancelled_thread_runs_its_destructors(tmp_path):
    done = hazard("cancel", tmp_path)
    assert done.stdout == "400 of 400 destructors ran\n"
    counters = support.function(done.report(), "measured_loop")["counters"]
    assert "bound" not in counters["run-queue-ns"], "a new thread has no CPU time yet"


def test_a_cancelled_thread_of_an_attached_program_runs_its_destructors(tmp_path):
    command = [support.build("waits/hazards.cc"), "cancel", "pause"]
    with attach_support.line_host(command, tmp_path) as host:
        host.attach("measured_*", "-e", "waits")
        assert host.ask() == "400 of 400 destructors ran"


@pytest.mark.parametrize("case", ["signal_throws.cc", "raw_forks.c", "spawning.c", "strict_mode.c"])
def test_a_hard_case_runs_with_waits(case):
    test_cases.check_case(support.ROOT / "tests" / "cases" / case, WAITS)


def test_threads_without_a_descriptor_leave_the_lowest_free(tmp_path):
    done = hazard("crowd", tmp_path)
    assert done.stdout == "0 surprises\n"
    counters = support.function(done.report(), "measured_naps")["counters"]
    assert counters["run-queue-ns"]["bound"] == "lower"


def test_signals_interrupt_a_wait_and_end_it(tmp_path):
    waits = waits_of(hazard("signals", tmp_path).report(), "measured_signals")
    # The kinds add up to the time off the CPU, so the long wait cannot be in both.
    assert waits["other-wait"] >= 200 * MS and waits["net-wait"] > 0


@in_one_of_three_runs
def test_a_sandbox_loses_only_the_run_queue():
    directory = support.scratch_directory()
    report = hazard("sandbox", directory).report()
    assert_blocked_in(report, "measured_sleep", "sleep", least=19 * MS)
    counters = support.function(report, "measured_sleep")["counters"]
    assert counters["run-queue-ns"]["bound"] == "lower"


@in_one_of_three_runs
def test_the_program_may_take_over_hwprofs_descriptor():
    directory = support.scratch_directory()
    report = hazard("descriptors", directory).report()
    assert_blocked_in(report, "measured_sleep", "sleep", least=38 * MS)
    assert "bound" not in support.function(report, "measured_sleep")["counters"]["run-queue-ns"]


def test_reports_show_the_waits_that_matter(tmp_path):
    (recording,) = hazard("descriptors", tmp_path).recordings
    assert re.search(r"off the CPU: .*sleep \d", support.hwprof("report", recording).stdout)
    narrow = support.hwprof("report", "--format", "tree", recording, env={"COLUMNS": 80}).stdout
    titles = narrow.splitlines()[0].split()
    assert "sleep" in titles and "net" not in titles, narrow


def test_the_waits_come_whole_or_not_at_all():
    def events(names):
        directory = support.scratch_directory()
        command = [support.build("waits/hazards.cc"), "descriptors"]
        done = support.profile(command, "measured_*", directory, env={"HWPROF_EVENTS": names})
        return set(support.function(done.report(), "measured_sleep")["counters"]), done.stderr

    whole = {"time-ns", "cpu-time-ns", *(f"{kind}-ns" for kind in KINDS)}
    names, message = events("Sleep-NS,waits")
    assert (names, message.count("\n")) == (whole, 1), message
    many = "cs,allocs,alloc-bytes,frees,read-bytes,write-bytes,io-calls,fsyncs,page-faults"
    names, warning = events(many + ",waits")
    assert names & whole == {"time-ns"}
    assert "the waits need 7 of them, so they are left out; name 1 fewer" in warning


@pytest.mark.slow
@in_one_of_three_runs
def test_postgres_waits_for_the_disk_as_long_as_pg_stat_wal_says():
    """PostgreSQL times its fdatasync by the clock, so that has the call's CPU time and its wait
    for a CPU too. It also has the probe's own time, some 25 us, so each sync is made a long one."""
    attach_support.require_the_right_to_trace()
    directory = support.scratch_directory()
    with servers.postgres() as database:
        for setting in ("fsync = on", "track_wal_io_timing = on"):
            database.sql(f"alter system set {setting}")
        database.sql("select pg_reload_conf()")
        script = directory / "script.sql"
        script.write_text("select pg_logical_emit_message(true, 'm', repeat('x', 4000000));\n")
        load = [servers.postgres_tool("pgbench"), *database.connection, "-n", "-f", script]

        def synced():
            answer = database.sql("select wal_sync, wal_sync_time from pg_stat_wal")
            return [float(figure) for figure in answer.split("|")]

        before = synced()
        options = ["-p", database.pid, "-f", "fdatasync", "-e", "waits", "--no-report"]
        load += ["-t", 150, "postgres"]
        support.hwprof("record", *options, "--", *load, cwd=directory, check=True)
        report = support.report(directory)
        row = support.function(report, "fdatasync")
        support.wait_for(lambda: synced()[0] - before[0] >= row["calls"], "the statistics")
        sync_ns = (synced()[1] - before[1]) * MS
    waits = waits_of(report, "fdatasync")
    cpu_ns = row["counters"]["cpu-time-ns"]["total"]
    print(f"pg_stat_wal has {sync_ns / MS:.1f} ms; hwprof {cpu_ns / MS:.1f} on the CPU, {waits}")
    assert row["calls"] >= 150
    if sum(waits.values()) - waits["run-queue"] < 0.1 * cpu_ns:
        pytest.skip("fdatasync does not block in the folder for temporary files")
    assert_blocked_in(report, "fdatasync", "disk-wait")
    explained_ns = waits["disk-wait"] + waits["run-queue"] + cpu_ns
    expect(explained_ns == pytest.approx(sync_ns, rel=0.1), waits, cpu_ns, sync_ns)
