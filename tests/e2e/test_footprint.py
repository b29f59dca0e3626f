"""A recording's file and mappings grow with what it holds, and no bytes in it harm the program."""

import contextlib
import ctypes
import subprocess

import pytest
import support
import synthetic

MIB = 1 << 20
QUIET = {"HWPROF_EVENTS": "context-switches", "HWPROF_RING": "64M"}


def program():
    return support.build("reader/growing.c", "-pthread", f"-I{support.ROOT / 'include'}")


def profile(tmp_path, action, calls):
    return support.profile([program(), action, calls], "step,leaf", tmp_path, env=QUIET)


def header_of(path):
    with path.open("rb") as file:
        return synthetic.Header.from_buffer_copy(file.read(ctypes.sizeof(synthetic.Header)))


def steps(report):
    return support.function(report, "step")["calls"]


@contextlib.contextmanager
def waiting(tmp_path, action, calls, env=QUIET):
    """Yields the program, which goes on when its input closes, and its recording."""
    command = [*support.preload("step,leaf", env), program(), action, calls]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with support.background(command, cwd=tmp_path, **pipes) as host:
        assert host.stdout.readline() == "ready\n"
        [path] = tmp_path.glob("*.hwp")
        yield host, path


@pytest.mark.parametrize("calls", [10, 40_000, 600_000])
def test_a_killed_recording_is_at_most_twice_what_it_holds(tmp_path, calls):
    run = profile(tmp_path, "kill", calls)
    [path] = run.recordings
    report = run.report()
    assert (steps(report), report["ring"]["overwritten"]) == (2 * calls + 1, 0)
    assert path.stat().st_size <= 2 * header_of(path).used + MIB
    assert header_of(path).used < 2 * calls * 16 + MIB // 4


@pytest.mark.parametrize("calls", [10, 600_000])
def test_the_mappings_follow_use_and_stay_out_of_core_dumps(tmp_path, calls):
    run = profile(tmp_path, "maps", calls)
    lines = [line.split() for line in run.stdout.splitlines()]
    mapped = sum(int(words[1]) for words in lines if words[0] == "Size:") << 10
    used = header_of(run.recordings[0]).used
    assert used <= mapped <= 2 * used + MIB
    assert all("dd" in words for words in lines if words[0] == "VmFlags:")


def test_the_ring_leaves_a_later_limit_on_address_space_to_the_program(tmp_path):
    run = profile(tmp_path, "limit", 1_000_000)
    assert run.stdout.endswith("alive\n") and steps(run.report()) == 2_000_001
    assert run.recordings[0].stat().st_size < 9 * MIB


def test_a_later_limit_on_file_size_raises_no_signal_and_costs_no_call(tmp_path):
    run = profile(tmp_path, "no-growth", 200_000)
    assert run.returncode == 0
    assert support.function(run.report(), "step")["measured"] == 400_001


def test_the_file_grows_again_after_a_failed_exec(tmp_path):
    report = profile(tmp_path, "exec-fails", 100_000).report()
    assert (steps(report), report["ring"]["overwritten"]) == (400_001, 0)


def test_a_reset_in_the_program_works_on_a_grown_recording(tmp_path):
    assert steps(profile(tmp_path, "reset-late", 200_000).report()) == 1


def test_a_file_that_takes_the_recordings_name_is_left_alone(tmp_path):
    with waiting(tmp_path, "wait", 200_000) as (host, path):
        moved = path.rename(tmp_path / "moved")
        path.write_text("another file")
        host.communicate()
    assert path.read_text() == "another file"
    assert support.function(support.report(moved), "step")["measured"] == 400_001


def test_a_monitor_extends_the_file_once_the_program_cannot(tmp_path):
    length = support.ROOT / "common/control/length.c"
    monitor = support.build("reader/extender.c", length)
    with waiting(tmp_path, "wait", 1_000_000) as (host, path):
        moved = path.rename(tmp_path / "moved")
        with support.background([monitor, moved], stdout=subprocess.PIPE) as extender:
            assert extender.stdout.readline() == "watching\n"
            host.communicate()
    header = header_of(moved)
    assert header.flags == synthetic.MONITOR_EXTENDS
    assert 2 * MIB < header.used <= moved.stat().st_size <= 2 * header.used + MIB
    assert support.function(support.report(moved), "step")["measured"] == 2_000_001


def test_a_live_recording_is_read_and_commanded_while_it_grows(tmp_path):
    with waiting(tmp_path, "wait", 2_000_000) as (host, path):
        host.stdin.close()
        counts = []
        while host.poll() is None:
            support.hwprof("start", path)
            counts.append(steps(support.report(path)))
    assert counts == sorted(counts) and steps(support.report(path)) == 4_000_001


def test_an_overwritten_recording_is_told_at_exit_and_not_cut(tmp_path):
    with waiting(tmp_path, "wait", 10) as (host, path):
        other = synthetic.Recording().save(tmp_path / "other").read_bytes().ljust(MIB, b"\0")
        with path.open("r+b") as file:
            file.write(other)
        output, errors = host.communicate()
    assert (host.returncode, output) == (0, "alive\n")
    assert "truncated or overwritten" in errors and path.stat().st_size == MIB


@pytest.mark.parametrize(
    "action, settings",
    [
        ("wait", {}),
        ("wait", {"HWPROF_EVENTS": "allocs,page-faults", "HWPROF_STACKS": "all"}),
        ("wait", {"HWPROF_EVENTS": "allocs"}),
        ("commands", {"HWPROF_BUDGET": "2%"}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_no_bytes_in_the_recording_harm_the_program(tmp_path, action, settings, seed):
    scribbler = support.build("reader/scribbler.c")
    calls = 20_000 if "HWPROF_STACKS" in settings else 300_000
    with waiting(tmp_path, action, calls, {"HWPROF_RING": "64K", **settings}) as (host, path):
        with support.background([scribbler, path, seed], stdout=subprocess.PIPE) as other:
            assert other.stdout.readline() == "scribbling\n"
            output, _ = host.communicate(timeout=60)
    assert (host.returncode, output) == (0, "alive\n")
