"""The commands attach, detach and record -p, as a user gives them."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import attach_support
import live_support
import pytest
import support
from attach_support import bare_host, calls_in, changed_files, recorder
from live_support import refusal
from servers import children
from test_tree import Member, program


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    attach_support.require_the_right_to_trace()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(name="host")
def unmeasured_host(tmp_path):
    with bare_host(tmp_path) as host:
        yield host


@contextmanager
def family(directory, prefix=()):
    with support.background([*prefix, program()], cwd=directory, stdout=subprocess.PIPE) as process:
        yield Member(process.stdout, directory)


def hwprof(*arguments, **options):
    return support.hwprof(*arguments, check=True, **options)


def calls(*targets):
    return calls_in(support.report(*targets))


def order(host, line):
    """A command that gives the host an order, and reads the answer in the test's place."""
    ours = f"/proc/{os.getpid()}/fd"
    pipes = (f"{ours}/{pipe.fileno()}" for pipe in (host.process.stdin, host.process.stdout))
    return ["sh", "-c", 'echo "$0" >"$1" && read answer <"$2"', line, *pipes]


def test_attach_add_remove_and_detach(host):
    host.do("step", 5)
    said = hwprof("attach", host.pid, "-f", "step@obedient").stdout
    assert said == f"obedient (pid {host.pid}): measuring 1 function, into {host.recording.name}\n"
    host.do("step", 10)
    host.do("nap", 1)
    assert "added 2 functions" in hwprof("attach", host.pid, "nap", "burn").stdout
    assert "no function was added" in hwprof("attach", "-p", host.pid, "-f", "nap").stdout
    host.do("nap", 100)
    assert "restored 1 function" in hwprof("detach", host.pid, "step").stdout
    host.do("step", 7)
    host.do("nap", 100)
    assert calls(host.pid) == {"step": 10, "nap": 2}
    assert f"the figures are in {host.recording.name}" in hwprof("detach", host.pid).stdout
    host.do("nap", 1)
    assert changed_files(host.pid) == set()

    report = support.report(host.pid)
    assert calls_in(report) == {"step": 10, "nap": 2} and report["uncalled"] == ["burn"]
    assert [(p["state"], p["attached"]) for p in report["processes"]] == [("detached", True)]
    step, nap = (support.function(report, name)["measured_for_ns"] for name in ("step", "nap"))
    assert 100e6 < step < report["duration_ns"] - 100e6 and 200e6 < nap < report["duration_ns"]
    host.end()


def test_attach_takes_the_options_of_record(host):
    options = ["-e", "page-faults", "--ring", 0, "--paused", "-o", "new/%e.hwp"]
    said = hwprof("attach", host.pid, "-f", "step", *options).stdout
    assert f"into new/obedient.hwp; paused until 'hwprof start {host.pid}'" in said
    host.do("step", 3)
    host.command("start")
    host.do("step", 4)
    report = support.report("new/obedient.hwp")
    row = support.function(report, "step")
    assert (row["calls"], list(row["counters"])) == (4, ["time-ns", "page-faults"])
    assert report["ring"]["records"] == 0
    again = hwprof("attach", host.pid, "-f", "nap", "-e", "cycles", "-o", "other.hwp")
    assert "ignoring -o, -e: a process that is measured already" in again.stderr
    assert not Path("other.hwp").exists()


def test_a_second_attach_keeps_the_first_recording(host):
    for count in 3, 4:
        said = hwprof("attach", host.pid, "-f", "step", "-o", "a.hwp").stdout
        host.do("step", count)
        hwprof("detach", host.pid)
    assert said.endswith("into a.2.hwp\n")
    assert (calls("a.hwp"), calls("a.2.hwp")) == ({"step": 3}, {"step": 4})


def test_adding_to_a_selection_needs_no_folder_to_write_to(host):
    assert "choose another with -o" in refusal("attach", host.pid, "-f", "nap", cwd="/proc/sys")
    hwprof("attach", host.pid, "-f", "step")
    assert "added 1 function" in hwprof("attach", host.pid, "-f", "nap", cwd="/proc/sys").stdout


def test_detach_takes_no_selectors_from_the_environment(host):
    hwprof("attach", host.pid, env={"HWPROF_FUNCS": "step,nap"})
    assert "obedient" in changed_files(host.pid)
    hwprof("detach", host.pid, env={"HWPROF_FUNCS": "step"})
    assert changed_files(host.pid) == set()


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["attach"], "name a running process"),
        (["attach", "nginx", "-f", "step"], "'nginx' is not a pid"),
        (["attach", "", "-f", "step"], "the pid is empty"),
        (["attach", 2**22 + 1, "-f", "step"], "no process 4194305 is running"),
        (["attach", "PID"], "with -f"),
        (["attach", "PID", "-f", ""], "with -f"),
        (["attach", "PID", "-f", "/(/"], "-f: "),
        (["attach", "PID", "-f", "step", "-e", "cylces"], "cycles"),
        (["attach", "PID", "-f", "step", "--ring", "lots"], "--ring"),
        (["attach", "PID", "-f", "step", "-o", "/proc/none/"], "cannot write to the folder"),
        (["detach", "PID", ""], "leave it out to restore all"),
        (["record", "-p", "PID", "-f", ""], "is not measured yet"),
        (["record", "-p", "PID", "PID", "-f", "step"], "in quotes"),
        (["record", "-p", "PID", "-f", "step", "-d", "0"], "-d takes"),
        (["record", "-p", "PID", "-f", "step", "-d", "soon"], "-d takes a duration"),
        (["record", "-p", "PID", "-f", "step", "-r", "2"], "-r needs"),
        (["record", "-p", "PID", "-f", "step", "--wait"], "--wait"),
        (["record", "-f", "step", "-d", "1", "true"], "-d needs -p"),
        (["record", "-f", "step", "--no-children", "true"], "--no-children needs -p"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(host, tmp_path, arguments, message):
    assert message in refusal(*(host.pid if word == "PID" else word for word in arguments))
    assert (changed_files(host.pid), list(tmp_path.iterdir())) == (set(), [])


@pytest.mark.parametrize("command", [["attach"], ["record", "-p"]])
def test_a_name_that_matches_nothing_is_refused_with_the_near_miss(host, tmp_path, command):
    done = support.hwprof(*command, host.pid, "-f", "stepp")
    assert done.returncode == 2 and "'step'" in done.stderr
    assert (changed_files(host.pid), list(tmp_path.iterdir())) == (set(), [])


def test_a_missing_injector_is_named(host, tmp_path):
    settings = {"HWPROF_LIBRARY": shutil.copy(support.LIBRARY, tmp_path)}
    assert "hwprof-injector" in refusal("attach", host.pid, "-f", "step", env=settings)


def test_what_pidof_prints_stands_for_the_parent(tmp_path):
    with family(tmp_path) as root:
        first, second = root.child(), root.child()
        assert "does not descend" in refusal("attach", first.pid, second.pid, "-f", "work")
        said = hwprof("attach", second.pid, first.pid, root.pid, "-f", "work").stdout
        assert said.startswith(f"family (pid {root.pid}) and 2 more processes: measuring 1 ")
        hwprof("detach", f"{second.pid} {root.pid}")
        assert [changed_files(member.pid) for member in (root, first, second)] == [set()] * 3


def test_record_measures_until_its_command_ends_and_exits_as_that_did(host):
    host.do("step", 5)
    record = ["record", "-p", host.pid, "-f", "step", "--"]
    done = hwprof(*record, *order(host, "step 12"))
    assert done.stdout == "" and "'step (thread 0)' (12 calls)" in done.stderr
    assert changed_files(host.pid) == set()
    host.do("step", 5)
    assert calls() == {"step": 12}
    assert support.hwprof(*record, "sh", "-c", "exit 7").returncode == 7
    assert support.hwprof(*record, "no-such-command").returncode == 127
    assert changed_files(host.pid) == set()
    host.end()


@pytest.mark.parametrize("command", [[], ["sleep", 1000]])
def test_record_measures_for_a_duration(host, tmp_path, command):
    host.do("settle")
    with recorder(tmp_path, host.pid, "-f", "resident", "-d", "300ms", *command) as recording:
        row = support.function(recording.finish(), "resident")
    assert (row["calls"], row["open"]) == (1, 1)
    assert live_support.total(row, "time-ns") >= 300e6 and row["measured_for_ns"] >= 300e6
    assert changed_files(host.pid) == set()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_record_with_its_report(host, tmp_path, stop):
    with recorder(tmp_path, host.pid, "-f", "step") as recording:
        host.do("step", 9)
        assert calls_in(recording.finish(stop)) == {"step": 9}
    assert changed_files(host.pid) == set()
    host.end()


def test_record_ends_with_its_target(host, tmp_path):
    with recorder(tmp_path, host.pid, "-f", "step") as recording:
        host.do("step", 9)
        host.end()
        assert calls_in(recording.finish()) == {"step": 9} and "has ended" in recording.messages


def test_record_ends_when_somebody_detaches(host, tmp_path):
    with recorder(tmp_path, host.pid, "-f", "step") as recording:
        host.do("step", 9)
        hwprof("detach", host.pid)
        assert calls_in(recording.finish()) == {"step": 9} and "was detached" in recording.messages


@pytest.mark.parametrize("moment", ["attaching", "measuring"])
def test_the_code_is_restored_when_records_process_group_is_killed(host, moment):
    command = [support.HWPROF, "record", "-p", host.pid, "-f", "step", "sleep", 1000]
    with support.background(command, stderr=subprocess.PIPE) as record:

        def guards():
            return [pid for pid in children(record.pid) if os.getsid(pid) == pid]

        support.wait_for(guards, "the guard")
        if moment == "measuring":
            assert "measuring" in record.stderr.readline() and changed_files(host.pid)
        os.killpg(record.pid, signal.SIGKILL)
        record.stderr.read()  # until the guard has ended
    assert changed_files(host.pid) == set()
    assert support.report(host.pid)["processes"][0]["state"] == "detached"
    host.do("step", 3)
    host.end()


def test_record_restores_later_children_and_orphans_and_outlasts_their_parent(tmp_path):
    with family(tmp_path) as root:
        early = root.child()
        with recorder(tmp_path, root.pid, "-f", "work") as recording:
            members = [early, root.child(), root.child("orphan"), root.child("run", program())]
            idle = root.child()
            root.do("brief", 5)
            root.end()
            for member in members:
                member.do("work", 10)
            assert calls_in(recording.finish(signal.SIGINT)) == {"work": 45}
        assert recording.announced.count("and a file for each child") == 1
        assert [changed_files(member.pid) for member in (*members, idle)] == [set()] * 5


@pytest.mark.parametrize("option, expected", [("--no-children", 1), ("--program=other", 100)])
def test_record_narrows_its_target(tmp_path, option, expected):
    with family(tmp_path) as root:
        child, other = root.child(), root.child("run", program("other"))
        with recorder(tmp_path, root.pid, "-f", "work", option) as recording:
            late = root.child()
            assert changed_files(child.pid) == set()
            for member, count in (root, 1), (child, 10), (other, 100), (late, 1000):
                member.do("work", count)
            assert calls_in(recording.finish(signal.SIGINT)) == {"work": expected}
        assert [changed_files(member.pid) for member in (root, child, other, late)] == [set()] * 4


def test_a_window_has_its_own_calls_and_leaves_the_figures_alone(tmp_path):
    with live_support.host(tmp_path) as host:
        host.do("settle")
        host.do("tell", 200)
        host.do("step", 5)
        with recorder(tmp_path, host.pid, "-o", "window.hwp") as recording:
            host.do("step", 20)
            host.do("tell", 3)
            report = recording.finish(signal.SIGINT)
        host.do("step", 100)
        assert calls_in(report) == calls("window.hwp") == {"step": 20, "resident": 1}
        assert live_support.total(support.function(report, "resident"), "allocs") <= 3
        assert calls(host.pid) == {"step": 125, "resident": 1}
        hwprof("export", "--format", "trace", "-o", "trace.json", "window.hwp")
        events = json.loads(Path("trace.json").read_text())["traceEvents"]
        assert sum(event.get("name") == "step" for event in events) == 20
        host.end()


def test_a_window_keeps_none_of_the_rings_earlier_records(tmp_path):
    with live_support.host(tmp_path, RING="4M") as host:
        host.do("step", 1_000_000)
        done = hwprof("record", "-p", host.pid, "-o", "window.hwp", *order(host, "step 10"))
        hwprof("save", host.pid, "-o", "whole.hwp")
        assert "has lost its older records" in hwprof("report", "whole.hwp").stdout
    assert "(10 calls)" in done.stderr and "has lost" not in done.stderr
    assert os.path.getsize("window.hwp") < os.path.getsize("whole.hwp") / 10


@pytest.mark.parametrize("is_preloaded", [False, True])
@pytest.mark.parametrize("before, added", [("step", "st?p,nap"), ("st?p", "step@obedient,nap")])
def test_a_window_takes_away_only_what_it_added(tmp_path, is_preloaded, before, added):
    start = live_support.host(tmp_path, FUNCS=before) if is_preloaded else bare_host(tmp_path)
    with start as host:
        if not is_preloaded:
            hwprof("attach", host.pid, "-f", before)
        host.do("step", 1)
        with recorder(tmp_path, host.pid, "-f", added, "-e", "cycles") as recording:
            assert "ignoring -e" in recording.announced
            assert "with 1 function added" in recording.announced
            host.do("step", 10)
            host.do("nap", 1)
            assert calls_in(recording.finish(signal.SIGINT)) == {"step": 10, "nap": 1}
        host.do("step", 100)
        host.do("nap", 1)
        assert host.calls() == {"step": 111, "nap": 1}
        host.end()


def test_a_window_puts_back_what_was_excluded_and_what_it_excluded(host, tmp_path):
    hwprof("attach", host.pid, "-f", "st?p,nap")
    hwprof("detach", host.pid, "step")
    with recorder(tmp_path, host.pid, "-f", "step,!nap") as recording:
        host.do("step", 10)
        host.do("nap", 1)
        assert calls_in(recording.finish(signal.SIGINT)) == {"step": 10}
    host.do("step", 100)
    host.do("nap", 1)
    assert host.calls() == {"step": 10, "nap": 1}


@pytest.mark.parametrize(
    "options, expected", [([], 1111), (["--no-children"], 1), (["--program", "other"], 100)]
)
def test_a_window_takes_its_functions_out_of_later_children_too(tmp_path, options, expected):
    with family(tmp_path, support.preload("main", {"HWPROF_OUTPUT": "out/"})) as root:
        child, other = root.child(), root.child("run", program("other"))
        with recorder(tmp_path, root.pid, "-f", "work", *options) as recording:
            members = [root, child, other, root.child()]
            orphan = other.child("orphan")
            for power, member in enumerate(members):
                member.do("work", 10**power)
            assert calls_in(recording.finish(signal.SIGINT))["work"] == expected
        before = calls("out")["work"]
        for member in *members, orphan, root.child("run", program()):
            member.do("work", 5)
        assert calls("out")["work"] == before


def test_a_window_leaves_a_child_that_was_attached_before(tmp_path):
    with family(tmp_path) as root:
        kept, other = root.child(), root.child()
        hwprof("attach", kept.pid, "-f", "work", "-o", "kept.hwp")
        kept.do("work", 1000)
        with recorder(tmp_path, root.pid, "-f", "work") as recording:
            for member in root, kept, other:
                member.do("work", 2)
            assert calls_in(recording.finish(signal.SIGINT)) == {"work": 6}
        kept.do("work", 10)
        assert calls("kept.hwp") == {"work": 1012}
        assert (changed_files(root.pid), changed_files(other.pid)) == (set(), set())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_paused_process_measures_for_the_window_alone(tmp_path, stop):
    with live_support.host(tmp_path, PAUSED=1) as host:
        host.do("step", 5)
        with recorder(tmp_path, host.pid) as recording:
            host.do("step", 20)
            recording.process.send_signal(stop)
            output = recording.process.communicate()[0]
        host.do("step", 100)
        assert host.calls() == {"step": 20}
        assert stop == signal.SIGKILL or calls_in(json.loads(output)) == {"step": 20}


@pytest.mark.parametrize("is_measured", [False, True])
def test_repeated_runs_on_one_process_are_runs_to_diff(host, is_measured):
    if is_measured:
        hwprof("attach", host.pid, "-f", "step")
    # If the new runs are longer, diff compares calls per second, which one stall would scatter.
    for side, count, wait_s in ("base", 10, 0.25), ("new", 300, 0):
        load = ["sh", "-c", 'sleep "$0" && exec "$@"', wait_s, *order(host, f"step {count}")]
        done = hwprof("record", "-p", host.pid, "-f", "step", "-r", 4, "-o", side, *load)
        shown = re.findall(r"\((\d+) calls", done.stderr.replace(",", ""))
        assert sum(map(int, shown)) == 4 * count
    done = hwprof("diff", "--format", "json", "base", "new")
    (row,) = json.loads(done.stdout)["functions"]
    assert (row["events"]["calls"]["runs"], row["events"]["calls"]["verdict"]) == ([4, 4], "worse")
    assert done.stderr == ""


@pytest.mark.parametrize("is_deleted, options", [(False, []), (True, []), (False, ["--sample=99"])])
def test_record_does_not_call_an_inlined_name_a_miss(tmp_path, is_deleted, options):
    copy = shutil.copy(support.build("live/obedient.c"), tmp_path / "app")
    with bare_host(tmp_path, copy) as host:
        if is_deleted:
            os.unlink(copy)
        with recorder(tmp_path, host.pid, "-f", "step,spin,now_ns,absent", *options) as recording:
            recording.finish(signal.SIGINT)
    said = recording.announced
    assert re.findall(r"'(\w+)' is inlined everywhere", said) == ["spin", "now_ns"]
    assert re.findall(r"'(\w+)' matches nothing", said) == ["absent"]
    assert "a file for each child" not in said


def test_record_attaches_where_options_must_come_before_operands(host):
    options = ["--no-report", "-p", host.pid, "-f", "step", "-d", "10ms"]
    support.hwprof("record", *options, env={"POSIXLY_CORRECT": "1"}, check=True)
