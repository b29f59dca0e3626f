"""`hwprof record`: open calls keep their cost when a signal ends the command."""

import fcntl
import os
import pty
import resource
import signal
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import support
import synthetic

STOPPING = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]
WAIT_S = 0.05  # less than the interval between readings, so that only the last one can see it


def steps():
    return support.build("record/steps.c")


def plain_signals():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in STOPPING:
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def waiting(directory, *command, prepare=plain_signals, **options):
    """Yields `record`, once the command's main() has been open for WAIT_S."""
    words = [support.HWPROF, "record", "-f", "main,step", "--no-report", "--", *command]
    with support.background(
        words, cwd=directory, stdout=subprocess.PIPE, preexec_fn=prepare, **options
    ) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(WAIT_S)
        yield process


def main_of(directory):
    (row,) = (
        row
        for row in support.report(directory)["functions"]
        if row["name"] == "main" and row["module"].endswith("steps")
    )
    assert row["open"] == 1
    return row["counters"]


def main_seconds(directory):
    return main_of(directory).get("time-ns", {"total": 0})["total"] / 1e9


def command_pid(directory):
    (process,) = (p for p in support.report(directory)["processes"] if "steps" in p["program"])
    return process["pid"]


@pytest.mark.parametrize("number", STOPPING)
def test_a_reading_comes_before_a_signal_is_passed_on(tmp_path, number):
    started = time.monotonic()
    with waiting(tmp_path, steps(), 3, "wait") as process:
        process.send_signal(number)
        assert process.wait(support.TIMEOUT_S) == 128 + number
    assert WAIT_S <= main_seconds(tmp_path) <= time.monotonic() - started
    assert main_of(tmp_path)["context-switches"]["total"] >= 1


@pytest.mark.parametrize("key, number", [(b"\x03", signal.SIGINT), (None, signal.SIGHUP)])
def test_ctrl_c_or_a_hangup_on_a_terminal_leaves_main_its_time(tmp_path, key, number):
    def take_terminal():
        plain_signals()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    master, slave = pty.openpty()
    with open(master, "wb", buffering=0) as keyboard, open(slave, "rb") as terminal:
        with waiting(tmp_path, steps(), 3, "wait", prepare=take_terminal, stdin=terminal) as job:
            if key:
                keyboard.write(key)
            else:
                keyboard.close()
            assert job.wait(support.TIMEOUT_S) == 128 + number
    assert main_seconds(tmp_path) >= WAIT_S


def test_a_command_that_another_process_kills_keeps_its_time(tmp_path):
    with waiting(tmp_path, steps(), 3, "wait") as process:
        os.kill(command_pid(tmp_path), signal.SIGKILL)
        assert process.wait(support.TIMEOUT_S) == 137
    assert main_seconds(tmp_path) >= WAIT_S


def test_a_crash_keeps_the_cpu_time_before_it(tmp_path):
    words = ["record", "-f", "main", steps(), 3, "crash"]
    assert support.hwprof(*words, cwd=tmp_path, preexec_fn=plain_signals).returncode > 128
    assert main_of(tmp_path)["cpu-time-ns"]["total"] >= 45e6


def test_time_after_the_commands_death_is_not_its_own(tmp_path):
    started = time.monotonic()
    with waiting(tmp_path, steps(), 3, "wait") as process:
        support.suspend(process.pid)
        pid = command_pid(tmp_path)
        header = synthetic.Header.from_buffer_copy((tmp_path / f"hwprof.{pid}.hwp").read_bytes())
        os.kill(pid, signal.SIGKILL)
        support.wait_for(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text(), "its death")
        # A death is dated by the monitor's last reading, which comes a moment after it.
        support.wait_for(lambda: not support.monitors(f"{header.run_id:016x}"), "the monitor's end")
        lived_s = time.monotonic() - started
        time.sleep(0.5)
        process.send_signal(signal.SIGCONT)
        assert process.wait(support.TIMEOUT_S) == 137
    assert main_seconds(tmp_path) <= lived_s


def test_a_wrappers_child_keeps_its_time_as_a_lower_bound(tmp_path):
    copy = tmp_path / "copy"
    copy.mkdir()
    with waiting(tmp_path, "sh", "-c", f"{steps()} 3 wait; true") as process:
        pid = command_pid(tmp_path)

        def stored_seconds():
            """A copy has no process to ask, so it shows what the file itself holds."""
            support.run(["cp", tmp_path / f"hwprof.{pid}.hwp", copy], check=True)
            return main_seconds(copy)

        support.wait_for(lambda: stored_seconds() > 0.2, "a reading")
        os.kill(pid, signal.SIGKILL)
        assert process.wait(support.TIMEOUT_S) == 0
    assert main_seconds(tmp_path) > 0.2 and main_of(tmp_path)["time-ns"]["bound"] == "lower"
