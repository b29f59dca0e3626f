"""Go programs are entered however they are linked and started, and end as they do bare."""

import os
import shutil
from pathlib import Path

import attach_support
import go_support
import pytest
import support
from attach_support import calls_in

pytestmark = [pytest.mark.slow, go_support.ONLY_WHERE_MEASURED]

EXTERNAL = "-ldflags=-linkmode=external"
STATIC_C = EXTERNAL + " -extldflags=-static"


def family(*flags, **options):
    return go_support.build("go_hosts/family.go", *flags, **options)


def record(directory, selectors, *command, prefix=()):
    """Requires the output and exit status of a bare run, and returns the report."""
    attach_support.require_the_right_to_trace(children_only=True)
    bare = support.run([*prefix, *command], cwd=directory)
    options = ["record", "--no-report", "-f", selectors, "--"]
    done = support.run([*prefix, support.HWPROF, *options, *command], cwd=directory)
    assert (done.returncode, done.stdout) == (bare.returncode, bare.stdout), done.stderr
    return support.report(*directory.glob("*.hwp"))


def states(report):
    return sorted(process["state"] for process in report["processes"])


@pytest.mark.parametrize("go", go_support.GOS)
@pytest.mark.parametrize("ending", ["return", "exit", "panic"])
def test_a_static_program_is_seen_to_its_end(tmp_path, go, ending):
    report = record(tmp_path, "main.step,main.leave", family("-ldflags=-s", go=go), ending)
    assert calls_in(report)["main.step"] == 10
    assert calls_in(report).get("main.leave", 0) == (ending == "exit")
    assert states(report) == ["exited"]


@pytest.mark.parametrize("go", ["debian", "current"])
@pytest.mark.parametrize("flags", ["-buildmode=pie", EXTERNAL], ids=["without-cgo", "with-cgo"])
def test_a_dynamic_program_and_its_children_need_only_the_library(go, flags):
    program, directory = family(flags, go=go), support.scratch_directory()
    command = [program, "spawn", program, "exec", program, "exit"]
    run = support.profile_unharmed(
        command, "main.step,syscall.*,os/exec.*", directory, prefix=support.unprivileged()
    )
    assert calls_in(run.report())["main.step"] == 20 + 4 * (20 + 10)
    assert "killed" not in states(run.report())


def test_a_program_without_cgo_runs_on_where_the_injected_core_is_missing(tmp_path):
    shutil.copy(support.MONITOR, tmp_path)
    settings = {"LD_PRELOAD": shutil.copy(support.LIBRARY, tmp_path), "HWPROF_FUNCS": "main.step"}
    done = support.run([family("-buildmode=pie"), "exit"], env=settings, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (3, "sum 145\n")
    assert "libhwprof-injected.so" in done.stderr
    assert "nothing is measured" in support.hwprof("report", *tmp_path.glob("*.hwp")).stdout


def test_a_program_without_cgo_is_measured_where_no_memory_may_become_executable(tmp_path):
    prefix = support.confine("write-xor-exec")
    run = support.profile([family("-buildmode=pie"), "exit"], "main.step", tmp_path, prefix=prefix)
    assert (run.returncode, calls_in(run.report())["main.step"]) == (3, 10)


@pytest.mark.parametrize("go", go_support.GOS)
def test_static_programs_are_followed_through_scripts_children_and_execs(tmp_path, go):
    program = family("-ldflags=-s", go=go)
    script = tmp_path / "wrapper"
    script.write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    script.chmod(0o755)
    words = [script, "spawn", program, "exec", script, "exit"]
    report = record(tmp_path, "main.step,syscall.*,os/exec.*", *words)
    assert calls_in(report)["main.step"] == 20 + 4 * (20 + 10)
    assert "killed" not in states(report)


def test_a_child_in_a_new_user_namespace_starts_as_it_does_bare(tmp_path):
    if support.run(["unshare", "--user", "true"]).returncode:
        support.machine_lacks("user namespaces")
    report = record(tmp_path, "main.*,syscall.*", family("-ldflags=-s"), "fork", "echo", "child")
    assert calls_in(report)["main.step"] == 20 and calls_in(report)["main.spawn"] == 1


@pytest.mark.parametrize(
    "go, flags",
    [
        ("debian", "-ldflags=-linkmode=external"),
        ("debian", STATIC_C),
        ("debian", "-race"),
        ("current", "-buildmode=pie"),
    ],
)
def test_go_and_c_are_measured_as_they_call_each_other(tmp_path, go, flags):
    program = go_support.build("go_hosts/with_c.go", flags, go=go)
    report = record(tmp_path, "main.*,in_c,without_result", program)
    expected = {"main.callC": 1000, "in_c": 2000, "without_result": 1000, "main.inGo": 3000}
    for name, calls in expected.items():
        row = support.function(report, name)
        assert (row["calls"], row["measured"], row["unwound"]) == (calls, calls, 0), name
    assert calls_in(report)["main.descend"] == 3000 + 300 * 4500


def test_a_stripped_static_program_with_c_is_measured(tmp_path):
    report = record(tmp_path, "main.inGo", go_support.build("go_hosts/with_c.go", STATIC_C + " -s"))
    assert support.function(report, "main.inGo")["measured"] == 3000


def test_a_go_library_is_refused_by_name_and_its_c_host_is_measured(tmp_path):
    library = go_support.build("go_hosts/library.go", "-buildmode=c-shared")
    host = support.build("go_hosts/uses_library.c", library)
    report = support.profile_unharmed([host], "in_host,main.descend", tmp_path).report()
    assert support.function(report, "in_host")["measured"] == 20
    assert [skip["name"] for skip in report["skipped"]] == ["main.descend"]


def test_a_program_is_measured_around_calls_into_its_plugin(tmp_path):
    library = go_support.build("go_hosts/library.go", "-buildmode=plugin")
    command = [go_support.build("go_hosts/uses_plugin.go"), library]
    report = support.profile_unharmed(command, "main.*", tmp_path).report()
    assert support.function(report, "main.inHost")["measured"] == 20


def test_a_program_runs_on_when_its_recording_is_truncated(tmp_path):
    program = go_support.build("go_hosts/busy.go", go="current")
    command = [support.HWPROF, "record", "--no-report", "-f", "main.*", "--", program]
    with attach_support.line_host(command, tmp_path) as host:
        os.truncate(next(Path(tmp_path).glob("*.hwp")), 0)
        assert go_support.errors_after_a_round(host) == (0, 0)
