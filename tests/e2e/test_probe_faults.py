"""Whatever goes wrong around the library, the program runs on and one line says what happened."""

import os
import shutil
import subprocess

import pytest
import support

STEPS = "probe/steps.c"


def complaints(run):
    lines = run.stderr.splitlines()
    assert all(line.startswith("hwprof: ") for line in lines), run.stderr
    return [line for line in lines if not line.startswith("hwprof: recorded to")]


def test_a_full_disk_costs_records_and_no_call(tmp_path):
    small, kept = tmp_path / "small", tmp_path / "kept.hwp"
    small.mkdir()
    script = f'mount -t tmpfs -o size=256k none {small} && "$@"; s=$?; cp {small}/* {kept}; exit $s'
    if support.run(["unshare", "-rm", "true"]).returncode:
        support.machine_lacks("mount namespaces")
    command = [support.build(STEPS), 100000]
    prefix = ["unshare", "-rm", "sh", "-c", script, "sh"]
    run = support.profile_unharmed(
        command, "take_step", tmp_path, env={"HWPROF_OUTPUT": small}, prefix=prefix
    )
    [line] = complaints(run)
    report = run.report()
    assert "full disk" in line and any("full disk" in text for text in report["warnings"])
    assert support.function(report, "take_step")["calls"] == 200000
    assert report["ring"]["overwritten"] > 0


def test_an_unwritable_folder_is_named():
    directory = support.scratch_directory()
    directory.chmod(0o555)
    run = support.profile_unharmed(
        [support.build(STEPS)], "take_step", directory, prefix=support.unprivileged()
    )
    [line] = complaints(run)
    assert str(directory) in line and "Permission denied" in line and "HWPROF_OUTPUT" in line


@pytest.mark.parametrize("output", ["/dev/null", "x" * 5000, "/proc/no/such/folder/"])
def test_an_output_that_cannot_be_a_recording_is_refused(tmp_path, output):
    run = support.profile_unharmed(
        [support.build(STEPS)], "take_step", tmp_path, env={"HWPROF_OUTPUT": output}
    )
    [line] = complaints(run)
    assert "cannot write" in line and not run.recordings


def test_a_file_size_limit_shrinks_the_ring(tmp_path):
    command, prefix = [support.build(STEPS), 100000], ["prlimit", "--fsize=200000"]
    run = support.profile_unharmed(command, "take_step", tmp_path, prefix=prefix)
    report = run.report()
    assert support.function(report, "take_step")["measured"] == 200000
    assert report["ring"]["records"] + report["ring"]["overwritten"] == 200000
    [line] = complaints(run)
    assert "ulimit -f" in line and run.recordings[0].stat().st_size <= 200000


def test_a_file_size_limit_of_nothing_raises_no_signal(tmp_path):
    prefix = ["prlimit", "--fsize=0"]
    run = support.profile_unharmed([support.build(STEPS)], "take_step", tmp_path, prefix=prefix)
    [line] = complaints(run)
    assert "ulimit -f" in line and not run.recordings


def test_a_limit_on_address_space_is_left_to_the_program(tmp_path):
    prefix = ["prlimit", f"--as={200 << 20}"]
    run = support.profile_unharmed([support.build(STEPS)], "take_step", tmp_path, prefix=prefix)
    assert support.function(run.report(), "take_step")["measured"] == 20


def test_a_deleted_recording_is_told_at_exit(tmp_path):
    command = [support.build(STEPS), 100000, "rm -f *.hwp"]
    run = support.profile_unharmed(command, "take_step", tmp_path)
    [line] = complaints(run)
    assert "deleted" in line and "recorded to" not in run.stderr


@pytest.mark.parametrize(
    "name, value",
    [
        ("HWPROF_RING", "lots"),
        ("HWPROF_RING", "-1"),
        ("HWPROF_STACKS", "2 fortnights"),
        ("HWPROF_BUDGET", "200%"),
        ("HWPROF_PAUSED", "\x1b[2Jmaybe"),
        ("HWPROF_READ", "fast"),
        ("HWPROF_QUIET", "2"),
        ("HWPROF_EVENTS", "cylces"),
        ("HWPROF_FUNC", "take_step"),
    ],
)
def test_a_bad_setting_is_named_and_ignored(tmp_path, name, value):
    run = support.profile_unharmed([support.build(STEPS)], "take_step", tmp_path, env={name: value})
    [line] = complaints(run)
    assert (name in line or value in line) and "\x1b" not in line
    assert support.function(run.report(), "take_step")["measured"] == 20


@pytest.mark.parametrize("value", ["", "junk", "0123456789abcdef:", "+"])
def test_a_bad_run_starts_a_new_one(tmp_path, value):
    env = {"HWPROF_RUN": value}
    run = support.profile_unharmed([support.build(STEPS)], "take_step", tmp_path, env=env)
    assert support.function(run.report(), "take_step")["calls"] == 20


@pytest.mark.parametrize(
    "script, is_told",
    [
        ('"$0" 2>&1 | cat >said', False),
        ('"$0" 2>said; true', False),
        ('"$0" 2>>said; true', True),
        ('exec "$0" 2>said', True),
    ],
    ids=["pipe", "file", "log", "first process"],
)
def test_what_a_parent_captures_of_a_child_gets_no_line(tmp_path, script, is_told):
    command = ["sh", "-c", f"cd {tmp_path}; {script}", support.build(STEPS)]
    run = support.profile(command, "take_step", tmp_path, env={"HWPROF_RING": "bad"})
    assert support.function(run.report(), "take_step")["calls"] == 20
    assert ("hwprof" in (tmp_path / "said").read_text()) == is_told


def test_no_selector_at_all_is_told(tmp_path):
    run = support.profile_unharmed([support.build(STEPS)], "", tmp_path)
    [line] = complaints(run)
    assert "HWPROF_FUNCS" in line and run.report()["functions"] == []


def test_a_missing_monitor_is_named(tmp_path):
    alone = shutil.copy(support.LIBRARY, tmp_path)
    done = support.run(
        [support.build(STEPS)], env={"LD_PRELOAD": alone, "HWPROF_FUNCS": "take_step"}, cwd=tmp_path
    )
    assert done.returncode == 3 and "hwprof-monitor" in done.stderr
    assert "hwprof-monitor" in support.report(tmp_path)["warnings"][0]


def test_a_closed_pipe_for_messages_raises_no_signal(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*support.preload("take_step,missing"), support.build(STEPS)]
    options = {"capture_output": False, "stdout": subprocess.DEVNULL, "stderr": writer}
    assert support.run(command, cwd=tmp_path, **options).returncode == 3
    os.close(writer)


def test_a_file_that_took_the_place_of_standard_error_gets_no_message(tmp_path):
    run = support.profile(["bash", "-c", "exec 2>data; echo own >&2"], "getpid", tmp_path)
    assert run.recordings and (tmp_path / "data").read_text() == "own\n"


def test_an_inherited_filter_that_kills_for_perf_events_is_found_out(tmp_path):
    prefix = [support.build("probe/killed_for_perf.c")]
    run = support.profile_unharmed([support.build(STEPS)], "take_step", tmp_path, prefix=prefix)
    report = run.report()
    [cycles] = [event for event in report["events"] if event["name"] == "cycles"]
    assert cycles["status"] == "unavailable" and "seccomp" in cycles["reason"]
    assert "context-switches" in support.function(report, "take_step")["counters"]


def test_the_analyzers_own_variable_draws_no_complaint(tmp_path):
    env = {"HWPROF_LIBRARY": support.LIBRARY}
    run = support.profile([support.build(STEPS)], "take_step", tmp_path, env=env)
    assert complaints(run) == []


@pytest.mark.parametrize(
    "listed, method", [("kvm-clock tsc", "the CPU's clock"), ("kvm-clock acpi_pm", "clock_gettime")]
)
def test_a_clock_that_the_kernel_found_unstable_is_not_read(tmp_path, listed, method):
    if os.uname().machine != "x86_64" or support.run(["unshare", "-rm", "true"]).returncode:
        support.machine_lacks("an x86-64 CPU with mount namespaces")
    (tmp_path / "sources").write_text(listed + " \n")
    listing = "/sys/devices/system/clocksource/clocksource0/available_clocksource"
    prefix = ["unshare", "-rm", "sh", "-c", f'mount --bind sources {listing} && exec "$@"', "sh"]
    report = support.profile([support.build(STEPS)], "take_step", tmp_path, prefix=prefix).report()
    assert report["events"][0]["method"] == method
    assert support.function(report, "take_step")["measured"] == 20
