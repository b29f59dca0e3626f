"""`hwprof record`: what it sets, what it refuses, and how it ends."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import attach_support
import pytest

import support


def steps(*flags):
    return support.build("record/steps.c", *flags)


def record(directory, *arguments, **options):
    return support.hwprof("record", *arguments, cwd=directory, **options)


def calls(*paths):
    return support.function(support.report(*paths), "step")["calls"]


def test_it_reports_beside_the_commands_output_and_exits_as_it_did(tmp_path):
    done = record(tmp_path, "-f", "step", "--", steps(), 4, 7)
    assert (done.returncode, done.stdout) == (7, "10\n")
    assert "Performance counter stats for 'step (thread 0)' (4 calls):" in done.stderr
    assert calls(*tmp_path.glob("hwprof.*.hwp")) == 4


def test_each_variable_has_an_option(tmp_path):
    options = "-f a -f b -e cs --ring 1M --stacks 2ms --budget 2% --read read --paused -q"
    done = record(tmp_path, *options.split(), "-o", "out/x.hwp", "--no-report", "env")
    shown = dict(line.split("=", 1) for line in done.stdout.splitlines() if line[:7] == "HWPROF_")
    assert shown.pop("HWPROF_RUN").endswith(f":{tmp_path}/out/x.hwp")
    assert {name[7:]: value for name, value in shown.items()} == {
        "FOLLOW_EXEC": "1",
        "FUNCS": "a,b",
        "EVENTS": "cs",
        "OUTPUT": f"{tmp_path}/out/x.hwp",
        "RING": "1M",
        "STACKS": "2ms",
        "BUDGET": "2%",
        "READ": "read",
        "PAUSED": "1",
        "QUIET": "1",
    }
    assert done.stderr == ""


def test_it_reports_its_own_run_with_all_of_its_processes(tmp_path):
    record(tmp_path, "-f", "step", steps(), 100, 0)
    script = f"{steps()} 1 0 >/dev/null; cd /; {steps()} 2 0 >/dev/null"
    done = record(tmp_path, "-f", "step", "--format", "json", "--report", "-", "sh", "-c", script)
    report = json.loads(done.stdout)
    assert (support.function(report, "step")["calls"], report["skipped"]) == (3, [])


@pytest.mark.parametrize("output", [None, "runs", "deep/er/", "one.hwp", "%e/%p.hwp"])
def test_runs_do_not_overwrite_one_another(tmp_path, output):
    where = ["-o", output] if output else []
    done = record(tmp_path, "-f", "step", "-r", 3, *where, "--format", "csv", steps(), 5, 0)
    recordings = list(tmp_path.rglob("*.hwp"))
    assert (done.returncode, len(recordings), calls(*recordings)) == (0, 3, 15)
    assert f"step,step,{steps()},15," in done.stderr


def test_a_folder_with_a_percent_sign_or_a_star_is_just_a_folder(tmp_path):
    folder = tmp_path / "100%p [*]"
    folder.mkdir()
    assert "(4 calls)" in record(folder, "-f", "step", steps(), 4, 0).stderr
    assert calls(folder) == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_command_and_the_runs_but_not_the_report(tmp_path, number):
    command = [support.HWPROF, "record", "-f", "step", "-r", 5, steps(), 3, "wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    allow = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with support.background(command, cwd=tmp_path, **pipes, **allow) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        _, errors = process.communicate(timeout=support.TIMEOUT_S)
    assert process.returncode == 128 + number and "(3 calls)" in errors


def test_regions_need_no_selector(tmp_path):
    done = record(tmp_path, "-f", "", support.build("reader/header_user.c"))
    assert done.returncode == 0 and "'paired (thread 0)' (1 calls)" in done.stderr


def test_a_crash_is_named(tmp_path):
    done = record(tmp_path, "-f", "step", "sh", "-c", "kill -KILL $$")
    assert done.returncode == 137 and "ended by signal 9" in done.stderr


def test_the_command_to_read_a_recording_can_be_copied(tmp_path):
    path = tmp_path / "Bob's $run.hwp"
    done = support.hwprof("record", "--no-report", "-o", path, "-f", "step", steps(), 4, 0)
    command = done.stderr.split("to read it: ")[1].splitlines()[0]
    assert shlex.split(command) == ["hwprof", "report", str(path)]


def test_a_name_that_was_inlined_everywhere_is_traced_to_its_callers(tmp_path):
    done = record(tmp_path, "-f", "add_up", steps(), 4, 0)
    assert "inlined everywhere, into 'step'" in done.stderr


UNPRELOADABLE = {
    "static": (["-static"], None),
    "static-pie": (["-static-pie"], None),
    "musl": ([], "musl-gcc"),
    "static musl": (["-static"], "musl-gcc"),
}


@pytest.mark.parametrize("kind", UNPRELOADABLE)
@pytest.mark.parametrize("script", [None, "#!{} 5\n", '#!/bin/sh\n{} 5 3; exit $?\n'])
def test_a_static_or_musl_program_is_measured_also_through_a_script(tmp_path, kind, script):
    attach_support.require_the_right_to_trace(children_only=True)
    flags, compiler = UNPRELOADABLE[kind]
    program = support.build("record/steps.c", *flags, compiler=compiler)
    if script:
        (tmp_path / "script").write_text(script.format(program))
        (tmp_path / "script").chmod(0o755)
    command = ["./script"] if script else [program, 5, 3]
    bare = support.run(command, cwd=tmp_path)
    done = record(tmp_path, "-f", "step", *command)
    assert (done.returncode, done.stdout) == (bare.returncode, bare.stdout)
    assert "'step (thread 0)' (5 calls)" in done.stderr


def test_a_stripped_static_program_returns_from_its_signal_handler(tmp_path):
    program = support.build("attach/handles_signal.c", "-static", "-s")
    assert record(tmp_path, "-f", "main", program).returncode == 7


def test_a_static_program_is_not_run_without_the_injector(tmp_path):
    settings = {"HWPROF_LIBRARY": shutil.copy(support.LIBRARY, tmp_path)}
    done = record(tmp_path, "-f", "step", steps("-static"), 1, 0, env=settings)
    assert (done.returncode, done.stdout) == (2, "") and "hwprof-injector" in done.stderr


def test_a_setuid_program_is_refused(tmp_path):
    program = "/usr/bin/passwd"
    if os.geteuid() == 0:
        program = shutil.copy(steps(), tmp_path)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
    done = record(tmp_path, "-f", "step", program, "--help")
    assert done.returncode == 2 and "is setuid" in done.stderr


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("-f step", 2, "name a command"),
        ("--stacks all true", 2, "with -f"),
        ("-f /(/ true", 2, "-f: "),
        ("-f @missing true", 2, "missing"),
        ("-f step -e cylces true", 2, "cycles"),
        ("-f step --ring lots true", 2, "--ring"),
        ("-f step -r 0 true", 2, "--runs"),
        ("-f step -o /proc/none/ true", 2, "cannot write to the folder"),
        ("-f step no-such-command", 127, "command not found"),
        ("-f step plain", 127, "did you mean './plain'"),
        ("-f step ./plain", 126, "Permission denied"),
    ],
)
def test_a_mistake_gets_one_line_and_nothing_runs(tmp_path, arguments, status, message):
    (tmp_path / "plain").write_text("")
    done = record(tmp_path, *arguments.split())
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert message in done.stderr and not list(tmp_path.glob("*.hwp"))


def test_the_library_is_found_in_a_moved_tree_whose_path_has_a_space(tmp_path):
    tree = support.scratch_directory() / "my tools"  # root would load a copy of a private one
    for folder in "bin", "lib":
        (tree / folder).mkdir(parents=True)
    support.copy_library(tree / "lib")
    (tmp_path / "link").symlink_to(shutil.copy(support.HWPROF, tree / "bin"))
    command = ["./link", "record", "-f", "step", "grep", "libhwprof.so", "/proc/self/maps"]
    assert f"{tree}/lib/libhwprof.so" in support.run(command, cwd=tmp_path).stdout


def test_the_report_never_overwrites_a_recording(tmp_path):
    record(tmp_path, "-f", "step", "-o", "old", steps(), 4, 0)
    (tmp_path / "link").symlink_to("old")
    (tmp_path / "dangling").symlink_to("new.hwp")
    before = sorted(tmp_path.iterdir())
    for output, report in [
        ("new.hwp", "old"),
        ("new.hwp", "link"),
        ("new.hwp", "./new.hwp"),
        ("new.hwp", "dangling"),
        ("%e.hwp", "steps.hwp"),
    ]:
        done = record(tmp_path, "-f", "step", "-o", output, "--report", report, steps(), 1, 0)
        assert (done.returncode, done.stdout) == (2, "") and "would overwrite" in done.stderr
        assert sorted(tmp_path.iterdir()) == before and calls(tmp_path / "old") == 4


def test_the_report_replaces_any_other_file(tmp_path):
    (tmp_path / "report").write_text("stale\n" * 1000)
    record(tmp_path, "-f", "step", "-o", "%e", "--report", "report", steps(), 4, 0, check=True)
    assert "stale" not in (tmp_path / "report").read_text() and calls(tmp_path / "steps") == 4
