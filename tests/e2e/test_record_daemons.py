"""`hwprof record` with a command that leaves a daemon behind, or that changes user."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest
import support
from test_tree import Member, need_root, program


@contextmanager
def daemonized(directory, *options):
    """Yields `record` and the daemon, once the command has ended."""
    words = ["record", "-f", "work", "--format", "json", "--report", "report", *options, program()]
    with (directory / "errors").open("w") as errors:
        pipes = {"stdout": subprocess.PIPE, "stderr": errors}
        with support.background([support.HWPROF, *words], cwd=directory, **pipes) as record:
            launcher = Member(record.stdout, directory)
            daemon = launcher.child()
            launcher.end()
            yield record, daemon


def reported_calls(directory):
    return support.function(json.loads((directory / "report").read_text()), "work")["calls"]


def test_a_daemon_is_named_and_stays_recorded(tmp_path):
    with daemonized(tmp_path) as (record, daemon):
        assert record.wait(support.TIMEOUT_S) == 0
        assert f"'hwprof report {daemon.pid}'" in (tmp_path / "errors").read_text()
        daemon.do("brief", 3)
        assert daemon.calls() == 3


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_wait_reports_at_the_daemons_end_or_at_a_signal(tmp_path, is_interrupted):
    with daemonized(tmp_path, "--wait") as (record, daemon):
        support.wait_for(lambda: "waiting" in (tmp_path / "errors").read_text(), "the wait")
        successor = daemon.child("run", program())
        daemon.end()
        successor.do("brief", 3)
        successor.command("stop")
        if is_interrupted:
            record.send_signal(signal.SIGTERM)
        else:
            successor.end()
        assert record.wait(support.TIMEOUT_S) == 0
        assert reported_calls(tmp_path) == 3
        assert ("runs on" in (tmp_path / "errors").read_text()) == is_interrupted
        assert bool(list(tmp_path.glob(".*.commands"))) == is_interrupted
        if is_interrupted:
            successor.do("work", 1)


def test_the_daemon_of_an_earlier_run_is_named(tmp_path):
    script = "test -e pid || { sleep 999 & echo $! >pid; }"
    command = [support.HWPROF, "record", "-f", "main", "-r", 2, "sh", "-c", script]
    with (tmp_path / "errors").open("w") as errors:
        with support.background(command, cwd=tmp_path, stderr=errors) as record:
            assert record.wait(support.TIMEOUT_S) == 0
    daemon = int((tmp_path / "pid").read_text())
    assert f"(pid {daemon}) runs on" in (tmp_path / "errors").read_text()


def test_another_user_is_measured_with_a_private_library_and_folder(tmp_path):
    need_root()
    private, scratch = tmp_path / "private", support.scratch_directory()
    private.mkdir(0o700)
    support.copy_library(private)
    steps = [support.build("record/steps.c"), 5, 0]
    command = ["sh", "-c", '"$@"', "sh", support.need("runuser"), "-u", "nobody", "--", *steps]
    env = {"HWPROF_LIBRARY": private / support.LIBRARY.name, "TMPDIR": scratch}
    done = support.hwprof("record", "-f", "step", "--", *command, cwd=private, env=env, check=True)
    assert re.search(r"'step \(thread 0\)' \(5 calls\)", done.stderr), done.stderr
    assert "ld.so" not in done.stderr and not os.listdir(scratch)


def test_a_login_shell_gets_a_warning(tmp_path):
    need_root()
    command = [support.need("runuser"), "-l", "root", "-c", "true"]
    done = support.hwprof("record", "-f", "step", "--", *command, cwd=tmp_path)
    assert "clears the environment" in done.stderr
