"""hwprof explain names a planted cause, and no other."""

import json
import shlex

import pytest
import support
from synthetic import Recording

EVENTS = "cpu-time-ns,context-switches,page-faults"
ORIGINS = {"callee", "caller", "thread", "native_caller"}


def record(directory, cause, funcs="request", arguments=(2000,), **settings):
    env = {"HWPROF_EVENTS": EVENTS} | {f"HWPROF_{name}": value for name, value in settings.items()}
    run = support.profile(
        [support.build("explain/planted.c"), cause, *arguments], funcs, directory, env=env
    )
    assert run.stdout == "done\n", run.stderr
    return directory


def explain(directory, *options, name="request"):
    """The explanation of a function, as JSON and as text."""
    command = ["explain", *options, name, directory]
    document = json.loads(support.hwprof(*command, "--format", "json", check=True).stdout)
    (found,) = document["functions"]
    return found, support.hwprof(*command, check=True).stdout


def causes(found):
    return [cause["cause"] for cause in found["causes"]]


def origins(found):
    return {key: found[key]["name"] for key in ORIGINS & found.keys()}


@pytest.mark.parametrize(
    "planted, cause, words",
    [
        ("sleep", "off-cpu", "Off the CPU"),
        ("lock", "off-cpu", "Off the CPU"),
        ("faults", "page-faults", "a slow call has 256 page-faults, and a typical call 0"),
        ("loop", "on-cpu", "On the CPU"),
    ],
)
def test_planted_cause_is_named(tmp_path, planted, cause, words):
    found, text = explain(record(tmp_path, planted, "request,parse,look_up,serve_client"))
    assert (causes(found), origins(found)) == ([cause], {}), text
    assert (found["calls"], found["slow_calls"]) == (2000, 20)
    assert found["causes"][0]["ns"] > 0.7 * found["gap_ns"]
    assert words in text


@pytest.mark.parametrize("funcs", ["request", "request,parse,look_up,serve_client"])
def test_without_a_planted_cause_none_is_claimed(tmp_path, funcs):
    found, text = explain(record(tmp_path, "none", funcs))
    assert (causes(found), origins(found)) == ([], {}), text
    assert "No cause stands out" in text


def test_slow_callee_is_named(tmp_path):
    found, text = explain(record(tmp_path, "callee", "request,parse,look_up"))
    assert origins(found) == {"callee": "look_up"}
    assert found["callee"]["slow_calls"] == pytest.approx(1)
    assert "of the gap is inside look_up" in text


@pytest.mark.parametrize("planted, callee", [("lock", "pthread_mutex_lock"), ("sleep", "usleep")])
def test_measuring_the_wait_tells_a_lock_from_a_sleep(tmp_path, planted, callee):
    found, _ = explain(record(tmp_path, planted, "request,pthread_mutex_lock,usleep"))
    assert (causes(found), origins(found)) == (["off-cpu"], {"callee": callee})


def test_measured_caller_is_named(tmp_path):
    found, text = explain(record(tmp_path, "caller", "request,compact,serve_client"))
    assert origins(found) == {"caller": "compact"}
    assert "slow calls come from compact" in text


@pytest.mark.parametrize("noise", [[], ["crowded"]], ids=["alone", "crowded"])
def test_unmeasured_caller_is_named_from_native_stacks(tmp_path, noise):
    found, text = explain(record(tmp_path, "caller", arguments=[2000, *noise], STACKS="all"))
    assert origins(found) == {"native_caller": "compact"}, text
    assert "compact at planted.c:" in text


@pytest.mark.parametrize(
    "planted, funcs, origin, frame",
    [
        ("caller", "request", "native_caller", "compact"),
        ("caller", "request,compact,serve_client", "caller", "compact"),
        ("thread", "request", "thread", "compact_often"),
    ],
)
def test_example_stack_comes_from_the_origin_that_is_named(tmp_path, planted, funcs, origin, frame):
    found, text = explain(record(tmp_path, planted, funcs, [2000, "stray"], STACKS="all"))
    assert origin in origins(found), text
    assert f"{frame} at planted.c:" in text


def test_slow_thread_is_named_and_can_be_left_out(tmp_path):
    found, _ = explain(record(tmp_path, "thread"))
    assert origins(found) == {"thread": "compactor"}
    found, text = explain(tmp_path, "--thread", "planted")
    assert (found["calls"], causes(found)) == (2000, []), text


@pytest.mark.parametrize(
    "events",
    ["cycles,instructions,cache-misses,branch-misses", pytest.param(None, marks=pytest.mark.slow)],
    ids=["hardware", "default"],
)
@pytest.mark.long
def test_hardware_causes_are_named_on_the_simulated_pmu(tmp_path, events):
    prefix = support.simpmu()
    program = support.build("explain/misses.c")
    support.profile([program], "request_*", tmp_path, env={"HWPROF_EVENTS": events}, prefix=prefix)
    for planted, named in [
        ("cache", ["cache-misses"]),
        ("branch", ["branch-misses", "instructions"]),  # cheap, so their loop counts too
        ("loop", ["instructions"]),
        ("none", []),
    ]:
        found, text = explain(tmp_path, name=f"request_{planted}")
        assert causes(found) == named, text


@pytest.mark.parametrize(
    "planted, events, named, missing",
    [
        ("faults", "cpu-time-ns,context-switches", ["on-cpu"], "page-faults"),
        ("sleep", "cpu-time-ns", ["off-cpu"], "context-switches"),
        ("sleep", "page-faults", [], "cpu-time-ns"),
    ],
)
def test_it_says_what_the_counters_cannot_tell(tmp_path, planted, events, named, missing):
    found, text = explain(record(tmp_path, planted, EVENTS=events))
    assert causes(found) == named, text
    assert f"dd {missing} to HWPROF_EVENTS" in text


def test_without_a_ring_the_slowest_calls_stand_in(tmp_path):
    found, text = explain(record(tmp_path, "sleep", RING="0"))
    assert found["from_totals"] and causes(found) == ["off-cpu"]
    assert "Raise HWPROF_RING" in text


def test_too_few_calls_are_not_explained(tmp_path):
    found, text = explain(record(tmp_path, "sleep", arguments=[5]))
    assert "causes" not in found
    assert "Too few calls" in text


def test_mistakes_get_a_remedy(tmp_path):
    (recording,) = record(tmp_path, "none", arguments=[30]).glob("*.hwp")
    for arguments, words in [
        ([], "name the function"),
        ([recording], "name the function first"),
        (["reqest", recording], "request"),
        (["request", tmp_path / "gone.hwp"], "gone.hwp"),
    ]:
        done = support.hwprof("explain", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


TRUNK = ["request", "touch_page"]
LEAVES = "lock_table,back_off,scan_rows,flush_engine,RemoteEngine::flush"


def record_deep(directory, causes):
    command = [support.build("why/deep.cc"), causes, 2000, 0]
    support.profile(command, ",".join([*TRUNK, LEAVES]), directory, env={"HWPROF_EVENTS": "waits"})
    return directory


def test_a_gap_that_three_callees_share_is_broken_down_to_each(tmp_path):
    found, text = explain(record_deep(tmp_path, "lock,sleep,virtual,together"))
    nodes = {node["path"][-1]: node for node in found["breakdown"]}
    kinds = {"lock_table": "lock-wait", "back_off": "sleep", "RemoteEngine::flush()": "sleep"}
    for name, kind in kinds.items():
        assert nodes[name]["path"][:2] == TRUNK and nodes[name]["causes"][0]["cause"] == kind, text
    own_parts = [node["own_gap_ns"] for node in found["breakdown"]]
    assert sum(own_parts) == pytest.approx(found["gap_ns"], rel=0.02)
    siblings = [node["gap_ns"] for node in found["breakdown"] if node["path"][:-1] == TRUNK]
    assert len(siblings) == 4 and siblings == sorted(siblings, reverse=True)
    assert nodes["lock_table"]["causes"][0]["wait"]["lock"] == "table_lock"
    assert "for the lock table_lock" in text
    assert (nodes["RemoteEngine::flush()"]["in_typical"], nodes["back_off"]["in_slow"]) == (0, 20)
    assert "slow calls ran RemoteEngine::flush(), which no typical call does" in text


def test_one_outlier_is_shown_and_set_apart(tmp_path):
    found, text = explain(record_deep(tmp_path, "loop,once"))
    worst = found["worst"]
    assert (worst["path"], worst["cause"]) == ([*TRUNK, "back_off"], "sleep")
    assert worst["is_outlier"] and worst["ns"] >= 0.85e9 and worst["waits"][0]["kind"] == "sleep"
    assert "This one call makes up" in text


@pytest.mark.parametrize("planted, value", [("sleep", "true"), ("none", None)])
def test_an_argument_is_named_only_if_the_slow_calls_have_it_in_common(tmp_path, planted, value):
    found, text = explain(record(tmp_path, planted, ARGS="request:slow"))
    assert found.get("argument", {}).get("value") == value, text
    if value:
        assert found["argument"]["share"] == pytest.approx(0.02)
        assert "of the slowest calls had slow = true, against 2% of all calls" in text
        assert found["worst"]["args"].keys() == {"slow"}


@pytest.mark.parametrize("command", ["explain", "slowest"])
def test_a_target_in_the_place_of_the_function_gets_the_order(tmp_path, command):
    for target in "1234", "a.hwp", tmp_path:
        done = support.hwprof(command, target, cwd=tmp_path)
        assert done.returncode == 2 and f"hwprof {command} FUNCTION {target}" in done.stderr


def test_the_worst_call_is_squared_with_the_slowest_that_waited_for_a_cpu():
    recording = support.ROOT / "tests/fixtures/format-2/details.hwp"
    assert " 1. 2.26 ms, began" in support.hwprof("slowest", "query", recording).stdout
    text = " ".join(explain(recording, name="query")[1].split())
    assert "The worst call took 1.10 ms" in text
    assert "waiting for a CPU. With it, a call took as long as 2.26 ms" in text
    assert "With it, a call took" not in explain(recording, name="step")[1]


def test_a_path_in_a_command_to_copy_is_one_word_of_a_shell():
    path = "Bob's runs/$a b.hwp"
    for arguments, before, after in [
        (["explain", path], "explain FUNCTION ", " (see"),
        (["record", "--sample", "off", "--", path], "hwprof list ", "' shows"),
    ]:
        said = support.hwprof(*arguments).stderr
        assert shlex.split(said.split(before)[1].split(after)[0]) == [path]


@pytest.mark.parametrize("command", [["explain"], ["slowest"], ["report", "-f"]])
def test_a_file_without_the_function_points_to_the_rest_of_its_run(tmp_path, command):
    for name, run_id in ("master", 1), ("worker", 1), ("unrelated", 2):
        recording = Recording(run_id=run_id)
        recording.thread().call(name, 100)
        recording.save(tmp_path / f"{name}.hwp")
    done = support.hwprof(*command, "worker", "master.hwp", cwd=tmp_path)
    assert done.returncode == 2 and "the run has 1 more recording," in done.stderr
    assert str(tmp_path) in done.stderr
    for whole in ["master.hwp", "worker.hwp"], ["unrelated.hwp"], ["."]:
        done = support.hwprof(*command, "absent", *whole, cwd=tmp_path)
        assert done.returncode == 2 and "the run has" not in done.stderr


def test_a_launchers_file_says_that_a_selector_matched_in_a_child(tmp_path):
    source = tmp_path / "child.c"
    source.write_text("void work(void) {} int main(void) { work(); }")
    command = ["sh", "-c", '"$0"; true', support.build(source, "-O0")]
    first = tmp_path / "r.hwp"
    support.hwprof("record", "-f", "work,absent", "-o", first, "--", *command, check=True)
    said = support.hwprof("report", first, check=True).stdout
    assert "'work': it matches only in another process of the run" in said
    assert f"their folder: {tmp_path}" in said and "'absent': no function matches" in said
    assert "another process" not in support.hwprof("report", tmp_path, check=True).stdout


def test_a_master_that_made_no_call_points_to_its_workers(tmp_path):
    source = tmp_path / "master.c"
    source.write_text(
        "#include <sys/wait.h>\n#include <unistd.h>\n"
        "void work(void) {} int main(void) { if (fork()) wait(0); else work(); }"
    )
    first, program = tmp_path / "r.hwp", support.build(source, "-O0")
    support.hwprof("record", "-f", "work", "-o", first, "--", program, check=True)
    assert "the run has 1 more recording," in support.hwprof("report", first, check=True).stderr
