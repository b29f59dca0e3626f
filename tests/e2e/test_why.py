"""hwprof why follows slow calls down to a planted cause, and leaves the program as it was."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import attach_support
import go_support
import live_support
import pytest
import servers
import support
import synthetic
from attach_support import changed_files

slow = pytest.mark.slow
TRUNK = ["request", "dispatch", "execute", "apply_change", "update_index", "touch_page"]
GO_TRUNK = ["request", "dispatch", "execute", "applyChange", "updateIndex", "touchPage"]

# What tests/programs/why plants: the kind, and the path below the trunk in C++ and in Go.
PLANTED = {
    "lock": ("lock-wait", ["lock_table"], ["lockTable"]),
    "fsync": ("disk-wait", ["write_journal"], ["writeJournal"]),
    "sleep": ("sleep", ["back_off"], ["backOff"]),
    "faults": ("page-faults", ["fill_buffer"], ["fillBuffer"]),
    "loop": ("on-cpu", ["scan_rows"], ["scanRows"]),
    "virtual": (
        "sleep",
        ["flush_engine", "RemoteEngine::flush()"],
        ["flushEngine", "(*remoteEngine).flush"],
    ),
}


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    attach_support.require_the_right_to_trace()
    monkeypatch.chdir(tmp_path)


def deep():
    return support.build("why/deep.cc")


def why(*arguments):
    return json.loads(support.hwprof("why", "--format", "json", *arguments, check=True).stdout)


@contextmanager
def running(*command, **options):
    with support.background(command, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def names(answer, kind, path):
    """A path may go on into the library's function that waits."""
    return any(it["kind"] == kind and it["path"][: len(path)] == path for it in answer["causes"])


def answers_on(page):
    data = page.read_text().partition('type="application/json">')[2].partition("</script>")[0]
    return json.loads(data)["answers"]


def require_a_disk():
    if support.run(["stat", "-f", "-c", "%T", "."]).stdout.strip() in ("tmpfs", "ramfs"):
        support.machine_lacks("a temporary folder on a disk")


@pytest.mark.parametrize(
    "planted",
    ["lock,loop", "virtual,faults", pytest.param("fsync", marks=slow)],
)
@pytest.mark.long
def test_planted_causes_are_found_in_a_command(planted):
    if planted == "fsync":
        require_a_disk()
    answer = why("request", "-d", "100s", "--", deep(), planted)
    for kind, below, _ in (PLANTED[cause] for cause in planted.split(",")):
        assert names(answer, kind, TRUNK + below), answer["causes"]
    shares = [cause["share"] for cause in answer["causes"]]
    assert shares == sorted(shares, reverse=True) and sum(shares) < 1.05
    waits = {it["kind"]: it["wait"] for it in reversed(answer["causes"]) if "wait" in it}
    assert "lock" not in planted or waits["lock-wait"]["lock"] == "table_lock"
    assert "fsync" not in planted or waits["disk-wait"]["file"].endswith("/journal")
    assert answer["verdict"] == "explained"
    assert sorted(os.listdir()) == [answer["recording"], "journal"]


@go_support.ONLY_WHERE_MEASURED
@pytest.mark.parametrize("planted", ["virtual", pytest.param("lock,loop", marks=slow)])
def test_planted_causes_are_found_in_go(planted):
    with running(go_support.build("why/deep.go", "-ldflags=-s -w"), planted) as process:
        answer = why("main.request", "-d", "100s", "-p", process.pid)
    for kind, _, below in (PLANTED[cause] for cause in planted.split(",")):
        assert names(answer, kind, [f"main.{it}" for it in GO_TRUNK + below]), answer["causes"]
    events = support.report(answer["recording"])["events"]
    assert "go-gc-assist-ns" in [event["name"] for event in events]


def test_a_running_process_is_restored_and_the_recording_shows_the_cause():
    with running(deep(), "sleep") as process:
        done = support.hwprof("why", "request", "-p", process.pid, "-o", "kept.hwp", "-d", "100s")
        assert changed_files(process.pid) == set()
    assert "of the gap is spent sleeping" in done.stdout, done.stdout + done.stderr
    assert " > ".join([*TRUNK, "back_off"]) in done.stdout
    assert "more functions" in done.stderr
    explained = support.hwprof("explain", "request", "kept.hwp", check=True).stdout
    assert " > ".join([*TRUNK, "back_off"]) in explained
    reported = support.hwprof("report", "--format", "stat", "kept.hwp", check=True).stdout
    assert "sleep-ns" in reported and "go-gc-assist-ns" not in reported
    support.hwprof("export", "-o", "kept.html", "kept.hwp", check=True)
    (answer,) = answers_on(Path("kept.html"))
    assert answer["causes"][0]["text"] in " ".join(done.stdout.split())
    assert answer["causes"][0]["path"][:7] == [*TRUNK, "back_off"]


@slow
def test_stripped_functions_are_seen_through(tmp_path):
    exported = [f"-Wl,--export-dynamic-symbol={name}" for name in ("request", "back_off")]
    program = shutil.copy(support.build("why/deep.cc", *exported), tmp_path)
    support.run(["strip", program], check=True)
    answer = why("request", "-d", "100s", "--", program, "sleep")
    assert names(answer, "sleep", ["request", "back_off"]), answer["causes"]


@slow
def test_samples_lead_on_though_a_tail_call_keeps_the_function_out_of_them():
    exported = [f"-Wl,--export-dynamic-symbol={name}" for name in ("request", "handle")]
    program = support.build("why/tail_call.c", "-D_GNU_SOURCE", "-s", *exported)
    causes = why("request", "-d", "100s", "--", program)["causes"]
    assert causes[0]["path"] == ["request", "handle", "strverscmp"], causes


def test_a_cause_below_a_recursion_is_one_cause_at_every_depth():
    command = [support.build("why/scattered.c"), "recursion", 1000]
    support.profile(command, "request,walk,visit,rest", ".", env={"HWPROF_EVENTS": "waits"})
    said = " ".join(support.hwprof("explain", "request", check=True).stdout.split())
    assert "The path is request > walk > rest." in said and "visit > walk" not in said, said


@slow
@pytest.mark.parametrize(
    "function, way, path",
    [("walk", "recursion", ["walk", "rest", "usleep"]), ("request", "callers", ["request"])],
)
def test_a_cause_on_many_paths_is_not_taken_for_noise(function, way, path):
    answer = why(function, "-d", "100s", "--", support.build("why/scattered.c"), way, 10**6)
    assert (answer["verdict"], answer["causes"][0]["path"]) == ("explained", path), answer["causes"]
    assert answer["causes"][0]["kind"] == "sleep" and answer["causes"][0]["share"] > 0.5


def test_without_a_planted_cause_none_is_claimed():
    answer = why("request", "-d", "100s", "--", deep(), "none", 600)
    assert (answer["causes"], answer["calls"]) == ([], 600)
    assert answer["verdict"] in ("no-cause", "too-few-slow-calls")


def test_too_few_slow_calls_are_no_ground_for_a_claim():
    done = support.hwprof("why", "request", "-d", "100s", "--", deep(), "sleep", 120, check=True)
    assert "Too few slow calls to name a cause: of 120 calls" in done.stdout
    assert "ready" in done.stderr and "ready" not in done.stdout


@slow
def test_a_callee_that_is_too_busy_for_the_budget_is_dropped_and_named():
    done = support.hwprof("why", "request", "-d", "100s", "--", deep(), "tiny", check=True)
    assert "running on the CPU, in sort_keys" in done.stdout, done.stdout
    assert "may be in compare_key, which it calls too often" in done.stdout


def test_ctrl_c_restores_the_code_and_gives_the_answer_so_far():
    with running(deep(), "none") as process:
        command = [support.HWPROF, "why", "request", "-p", process.pid, "-d", "1000s"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with support.background([*command, "--format", "json"], **pipes) as hwprof:
            assert any("measuring request" in line for line in hwprof.stderr)
            assert changed_files(process.pid)
            os.killpg(hwprof.pid, signal.SIGINT)
            output, errors = hwprof.communicate(timeout=support.TIMEOUT_S)
        assert (hwprof.returncode, json.loads(output)["causes"]) == (0, []), errors
        assert changed_files(process.pid) == set()
        assert process.poll() is None


@slow
def test_a_command_is_ended_with_its_children_unless_it_is_left_to_finish():
    done = support.hwprof("why", "request", "-d", "100s", "sh", "-c", f"{deep()} sleep; echo late")
    assert "back_off" in done.stdout, done.stderr
    assert "late" not in done.stderr  # a child that ran on would have kept the pipe open
    script = f"{deep()} none 300 && echo finished"
    done = support.hwprof("why", "request", "-d", "100ms", "--let-finish", "sh", "-c", script)
    assert "finished" in done.stderr


@slow
def test_a_small_cause_is_claimed_once_it_is_seen_to_lie_in_one_function():
    answer = why("request", "-d", "100s", "--budget", 50, "--", deep(), "mild", 10**8, 1)
    assert names(answer, "on-cpu", [*TRUNK, "scan_rows"]), answer


def test_the_page_of_an_answer_has_gos_events_only_for_go():
    recording = synthetic.Recording(["go-gc-assist-ns"])
    recording.events["go-gc-assist-ns"].source = synthetic.GOROUTINE
    recording.thread().call("request", 100, 0)
    recording.note(synthetic.ANSWER, "request", "{}")
    recording.save(Path("a.hwp"))
    for options in [], ["-e", "go-gc-assist-ns"]:
        support.hwprof("export", "-o", "a.html", *options, "a.hwp", check=True)
        assert ("go-gc-assist-ns" in Path("a.html").read_text()) == bool(options)


def test_a_damaged_answer_leaves_the_page_whole():
    recording = synthetic.Recording()
    for text in "[", '{"summary": 7, "causes": [3, {"path": ["</script>", {}]}]}':
        recording.note(synthetic.ANSWER, "request", text)
    recording.save(Path("a.hwp"))
    support.hwprof("export", "-o", "a.html", "a.hwp", check=True)
    causes = [{"text": "", "path": []}, {"text": "", "path": ["</script>", ""]}]
    whole = {"name": "request", "summary": "", "causes": causes, "notes": []}
    assert answers_on(Path("a.html")) == [None, whole]


@slow
def test_the_page_shows_the_answer_and_its_path_leads_to_the_functions(page, tmp_path):
    why("request", "-d", "100s", "-o", "a.hwp", "--", deep(), "sleep")
    support.hwprof("export", "-o", "a.html", "a.hwp", check=True)
    page.open(tmp_path / "a.html")
    assert page.text(".answer h2") == "Why calls of request are slow"
    assert "of the gap is spent sleeping" in page.texts(".answer li")[0]
    assert page.text("#detail h2") == "request"
    page.one(".answer button", "back_off").click()
    assert page.text("#detail h2") == "back_off"
    assert page.errors() == []


def test_the_code_is_restored_when_hwprof_is_killed():
    with running(deep(), "sleep") as process:
        command = [support.HWPROF, "why", "request", "-p", process.pid]
        with support.background(command, stderr=subprocess.PIPE) as hwprof:
            assert any("more functions" in line for line in hwprof.stderr)
            hwprof.send_signal(signal.SIGKILL)
            hwprof.stderr.read()  # the process that restores the code keeps it open
        assert changed_files(process.pid) == set()
        assert process.poll() is None


@slow
def test_a_process_that_is_measured_already_keeps_its_selection_and_figures():
    prefix = support.preload("checksum", {"HWPROF_EVENTS": "waits"})
    with running(*prefix, deep(), "sleep") as process:
        answer = why("request", "-d", "100s", "-p", process.pid, "-o", "why.hwp")
        assert names(answer, "sleep", [*TRUNK, "back_off"]), answer["causes"]

        def calls(name):
            return support.function(support.report(process.pid), name)["calls"]

        requests, checksums = calls("request"), calls("checksum")
        support.wait_for(lambda: calls("checksum") > checksums + 5)
        assert calls("request") == requests < checksums


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], "name the function first"),
        (["--", "true"], "name the function first"),
        (["request"], "give a running process with -p PID"),
        (["request", "812"], "give a pid with -p"),
        (["request", "--budget", "0", "--", "true"], "--budget takes a percentage"),
    ],
)
def test_wrong_usage_is_explained(arguments, words):
    done = support.hwprof("why", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_misspelt_function_is_refused_and_leaves_nothing():
    with running(deep(), "none") as process:
        attached = support.hwprof("why", "reqest", "-p", process.pid)
    for done in attached, support.hwprof("why", "reqest", "--", deep(), "none", 10):
        assert (done.returncode, "did you mean 'request'" in done.stderr) == (2, True), done.stderr
    assert os.listdir() == ["journal"]


CONTENDED_ROWS = r"""\set id random(1, 8)
begin;
update items set id = id where id = :id;
\sleep 3 ms
commit;
"""


@slow
def test_from_portal_run_it_reaches_the_wait_for_a_row_lock():
    with servers.postgres() as server:
        script = server.directory / "contended.sql"
        script.write_text(CONTENDED_ROWS)
        load = [servers.postgres_tool("pgbench"), *server.connection, "-n", "-f", script, "-c", 3]
        answer = why("PortalRun", "-p", server.pid, "-d", "90s", "--", *load, "-T", 100, "postgres")
        assert changed_files(server.pid) == set()
    paths = [set(cause["path"]) for cause in answer["causes"]]
    assert any({"XactLockTableWait", "ProcSleep"} <= path for path in paths), answer["causes"]


@slow
def test_from_submit_transaction_sync_it_reaches_the_sync(tmp_path):
    require_a_disk()
    command = f"{support.HWPROF} why submit_transaction_sync -p $OSD_PID -d 90s --format json"
    load = "rados -p bench bench 100 write -b 4096 -t 1 --no-cleanup"
    settings = {"OBJECTS": 16, "WHILE_RUNNING": f"{command} -- {load} >answer.json"}
    assert support.ceph("bluestore", [], tmp_path, **settings)["osd_exit_status"] == 0
    causes = json.loads((tmp_path / "answer.json").read_text())["causes"]
    # BlueFS writes by asynchronous I/O, waits on a condition variable for that, and then syncs.
    waits = [it for it in causes if it["kind"] in ("disk-wait", "lock-wait")]
    assert any("BlueFS::fsync" in str(it["path"]) for it in waits), causes


def test_a_load_that_fails_is_named(tmp_path):
    with live_support.host(tmp_path) as host:
        done = support.hwprof("why", "nap", "-p", host.pid, "--", "false", cwd=tmp_path, check=True)
    assert "'false' ended with status 1" in done.stderr
    assert "not called while it was measured" in done.stdout
