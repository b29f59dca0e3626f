"""hwprof doctor says what the library really does here."""

import json

import pytest
import support
from live_support import refusal

# The library is preloaded into hwprof itself, which a sanitized one cannot bear.
pytestmark = pytest.mark.whole_build


def doctor(*arguments, prefix=(), **options):
    command = [*prefix, support.HWPROF, "doctor", "--format", "json", *arguments]
    return json.loads(support.run(command, check=True, **options).stdout)


def by_name(found):
    return {event["name"]: event for event in found["events"]}


def commands(found):
    return "\n".join(step["command"] for advice in found["advice"] for step in advice["steps"])


def test_it_agrees_with_a_real_run_and_leaves_no_file(tmp_path):
    found = doctor(cwd=tmp_path, env={"TMPDIR": tmp_path, "HWPROF_PAUSED": 1})
    assert not list(tmp_path.iterdir())
    run = support.profile([support.build("live/obedient.c")], "step", tmp_path, input="step 9\n")
    for event in run.report()["events"]:
        assert by_name(found)[event["name"]]["status"] == event["status"]
    for event in found["events"]:
        assert event["method" if event["status"] == "ok" else "reason"], event
    assert by_name(found)["allocs"]["status"] == "ok"
    assert found["costs"][0]["events"] == ["time-ns"]
    assert all(cost["ns"] > 0 for cost in found["costs"])
    assert found["machine"]["pmu"] or "PMU" in str(found["advice"])


def test_a_container_profile_gets_its_command():
    done = support.run([*support.confine("perf-denied"), support.HWPROF, "doctor"], check=True)
    working, rest = done.stdout.split("Events that are not supported")
    assert "context-switches" in working and "cpu-time-ns" in working and "cycles" not in working
    assert "cycles" in rest and "What a measured call costs" in rest
    assert "docker run --cap-add PERFMON" in rest


def test_its_own_program_is_not_taken_for_one_with_another_allocator():
    text = support.hwprof("doctor", "-e", "allocs", check=True).stdout
    assert "allocs" in text and "counted in part" not in text


@pytest.mark.slow
@pytest.mark.parametrize("flags, method", [((), "rdpmc"), (("--no-rdpmc",), "read")])
def test_it_tells_how_a_pmu_is_read(flags, method):
    prefix = support.simpmu(*flags)
    found = doctor("-e", "Cycles,instructions", prefix=prefix, env={"HWPROF_READ": "rdpmc"})
    assert [event["name"] for event in found["events"]] == ["time-ns", "cycles", "instructions"]
    assert by_name(found)["cycles"]["method"] == method
    assert "PMU" not in str(found["advice"])


def test_it_works_stripped_and_for_an_ordinary_user():
    directory = support.scratch_directory()
    support.run([support.need("strip"), "-o", directory / "hwprof", support.HWPROF], check=True)
    support.copy_library(directory)
    command = [*support.unprivileged(), directory / "hwprof", "doctor", "--format", "json"]
    env = {"HWPROF_LIBRARY": directory / support.LIBRARY.name, "TMPDIR": directory}
    found = json.loads(support.run(command, env=env, check=True).stdout)
    assert by_name(found)["context-switches"]["status"] == "ok"
    assert found["machine"]["attach"] == ("none" if found["machine"].get("ptrace_scope") else "own")
    if found["machine"]["perf_event_paranoid"] > 1 and not found["machine"]["seccomp"]:
        assert "sudo sysctl kernel.perf_event_paranoid=1" in commands(found)


def test_what_stops_it_gets_a_reason(tmp_path):
    assert "cycles" in refusal("doctor", "-e", "cycels")
    assert "TMPDIR" in refusal("doctor", env={"TMPDIR": tmp_path / "missing"})
    assert "missing" in refusal("doctor", env={"HWPROF_LIBRARY": tmp_path / "missing"})
