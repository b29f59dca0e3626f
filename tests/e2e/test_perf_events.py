"""Perf events of this machine's own kernel, in programs that change their rights or use prctl.

With cpu-time-ns selected too, task-clock is a software perf event, and stands in for hardware ones.
"""

import os
from pathlib import Path

import pytest
import support

CLOCKS = "cpu-time-ns,task-clock"
WAYS = ["libc", "syscall", "inline", "generated"]


def profile(command, funcs, events, prefix=()):
    env = {"HWPROF_EVENTS": events}
    run = support.profile(command, funcs, support.scratch_directory(), env=env, prefix=prefix)
    if run.returncode == 77:
        support.machine_lacks("perf events")
    assert run.returncode == 0, run.stdout + run.stderr
    report = run.report()
    return {event["name"]: event for event in report["events"]}, report


def figures(report, name, event):
    return support.function(report, name)["counters"][event]


def need_root_and_paranoid_2():
    if os.geteuid() or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        support.machine_lacks("root, and perf_event_paranoid at 2")


def test_a_daemon_keeps_its_events_on_every_thread_and_in_its_children():
    need_root_and_paranoid_2()
    command = [support.build("probe/daemon.c"), "early"]
    events, report = profile(command, "as_root,on_*_thread,in_child", CLOCKS + ",cpu-migrations")
    for name in ("on_old_thread", "on_new_thread", "in_child"):
        clock = figures(report, name, "task-clock")
        assert clock["total"] > 0 and not clock.get("partial_calls"), name
        assert clock["bound"] == "lower"
    assert "user mode alone" in events["task-clock"]["reason"]
    assert not figures(report, "on_old_thread", "cpu-migrations").get("partial_calls")
    assert "cpu-migrations" not in support.function(report, "on_new_thread")["counters"]
    assert "only in kernel mode" in events["cpu-migrations"]["reason"]


def test_processes_that_count_different_modes_make_a_bound():
    need_root_and_paranoid_2()
    program = support.build("probe/counted.c")
    script = f"{program} 3 && {' '.join(support.unprivileged())} {program} 3"
    events, report = profile(["sh", "-c", script], "inner", CLOCKS)
    assert support.function(report, "inner")["calls"] == 10
    assert events["task-clock"]["kernel"] and "kernel mode" in events["task-clock"]["reason"]
    assert figures(report, "inner", "task-clock")["bound"] == "lower"


def test_a_daemon_that_counts_user_mode_loses_nothing():
    need_root_and_paranoid_2()
    command = [support.build("probe/daemon.c"), "early"]
    _, report = profile(command, "as_root,on_new_thread", "page-faults:u")
    assert not {"bound", "partial_calls"} & set(figures(report, "on_new_thread", "page-faults:u"))


@pytest.mark.parametrize("way", WAYS)
def test_calls_are_counted_while_the_programs_own_events_are_off(way):
    command = [support.build("probe/perf_switch.c"), way, "between"]
    _, report = profile(command, "inner,nap", CLOCKS + ",context-switches")
    switches, clock = (figures(report, "nap", name) for name in ("context-switches", "task-clock"))
    assert switches["total"] >= 5 or (way == "generated" and switches["bound"] == "lower")
    assert clock["min"] > 0
    assert figures(report, "nap", "cpu-time-ns")["total"] < 5_000_000  # what it slept, at least
    assert clock.get("bound") == ("lower" if way == "generated" else None)


@pytest.mark.parametrize("way", WAYS)
def test_a_call_that_switches_events_off_and_on_is_whole_or_marked(way):
    command = [support.build("probe/perf_switch.c"), way, "within"]
    _, report = profile(command, "inner,switches_within", CLOCKS)
    clock = figures(report, "switches_within", "task-clock")
    assert clock.get("partial_calls", 0) == (way == "generated")


def test_a_pmu_that_can_leave_no_mode_out_is_counted():
    need_root_and_paranoid_2()
    if not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        support.machine_lacks("the msr PMU")
    command = [support.build("probe/counted.c"), 100]
    events, report = profile(command, "inner", "msr/tsc/,msr/tsc/u")
    assert figures(report, "inner", "msr/tsc/")["total"] > 0
    assert "in one mode" in events["msr/tsc/:u"]["reason"]
    events, _ = profile(command, "inner", "msr/tsc/", support.unprivileged())
    assert "perf_event_paranoid=1" in events["msr/tsc/"]["remedy"]


def test_an_event_of_a_cpu_that_libpfm_lacks_is_not_taken_for_a_tracepoint(tmp_path):
    if os.uname().machine != "x86_64":
        support.machine_lacks("an x86-64 CPU")
    env = {"HWPROF_EVENTS": "MEM_LOAD_RETIRED:L3_MISS", "LIBPFM_FORCE_PMU": "ix86arch"}
    run = support.profile([support.build("probe/counted.c"), 1], "inner", tmp_path, env=env)
    event = run.report()["events"][1]
    assert "libpfm4 does not know this CPU" in event["reason"]
    assert "tracepoint" not in event["reason"] and "cpu/event=" in event["remedy"]


def test_libpfm_is_needed_only_for_the_events_of_a_cpu(tmp_path):
    (tmp_path / "libpfm.so.4").touch()
    env = {"HWPROF_EVENTS": "context-switches,INST_RETIRED", "LD_LIBRARY_PATH": str(tmp_path)}
    run = support.profile([support.build("probe/counted.c"), 1], "inner", tmp_path, env=env)
    report = run.report()
    assert support.function(report, "inner")["measured"] > 0
    assert "install libpfm4" in report["events"][2]["remedy"]
