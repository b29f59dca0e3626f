"""The monitor plans for the program, which cannot tell that it is there and outlives its loss."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import support

OBEYS = "monitor/obeys.c"
FUNCS = "load,plugin_work"


def plugin_in(directory, name):
    return shutil.copy(support.build("monitor/plugin.c", "-shared", "-fPIC"), directory / name)


@contextmanager
def started(directory, program=None):
    """Yields a function that asks the program, its pid, and one that lists its monitors."""
    command = [*support.preload(FUNCS), program or support.build(OBEYS)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background(command, cwd=directory, **pipes) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        run_id = ask("run").split("@")[0]
        yield ask, process.pid, lambda: support.monitors(run_id)
        process.stdin.close()
        assert process.wait(support.TIMEOUT_S) == 0


@pytest.mark.parametrize("role", ["plain", "subreaper", "first of a pid namespace"])
def test_the_program_sees_no_child_signal_or_descriptor(role, tmp_path):
    prefix = [] if role == "plain" else [support.build("monitor/subreaper.c")]
    if role == "first of a pid namespace":
        prefix = ["unshare", "--map-root-user", "--pid", "--fork", *prefix]
        if support.run([*prefix, "true"]).returncode:
            support.machine_lacks("pid namespaces")
    script = f"family\nload {plugin_in(tmp_path, 'one.so')}\nfamily\n"
    bare = support.run([*prefix, support.build(OBEYS)], input=script, check=True)
    run = support.profile([support.build(OBEYS)], FUNCS, tmp_path, prefix=prefix, input=script)
    assert bare.stdout.startswith("no child, SIGCHLD 0")
    assert (run.returncode, run.stdout) == (0, bare.stdout)
    assert support.function(run.report(), "plugin_work")["calls"] == 1


def test_the_programs_name_finds_only_the_program(tmp_path):
    name = f"own-name-{os.getpid()}"[:15]
    program = shutil.copy(support.build(OBEYS), tmp_path / name)
    with started(tmp_path, program) as (_, pid, monitors):
        assert len(monitors()) == 1
        for command in ["pidof"], ["pgrep"], ["pgrep", "-f"]:
            assert support.run([*command, name]).stdout.split() == [str(pid)]


def test_the_program_maps_one_libc_and_no_library_of_the_planner(tmp_path):
    with started(tmp_path) as (_, pid, _):
        files = set(re.findall(r"/([^/]+\.so[.\d]*)$", Path(f"/proc/{pid}/maps").read_text(), re.M))
    assert {name for name in files if not name.startswith("ld-")} == {"libc.so.6", "libhwprof.so"}


def test_the_monitor_holds_nothing_of_the_program_and_leaves_with_it(tmp_path):
    with started(tmp_path) as (_, pid, monitors):
        [monitor] = monitors()
        held = set()
        for fd in Path(f"/proc/{monitor}/fd").iterdir():
            with suppress(FileNotFoundError):  # each round opens and closes files of /proc
                held.add(os.readlink(fd))
        assert not held & {os.readlink(f"/proc/{pid}/fd/{fd}") for fd in (0, 1)}
        assert os.readlink(f"/proc/{monitor}/cwd") == "/"
        assert os.getsid(monitor) != os.getsid(pid)
    support.wait_for(lambda: not monitors(), "the monitor's end")


def test_a_killed_monitor_is_replaced_for_the_next_library(tmp_path):
    with started(tmp_path) as (ask, _, monitors):
        os.kill(*monitors(), signal.SIGKILL)
        support.wait_for(lambda: not monitors(), "the monitor's end")
        assert ask(f"load {plugin_in(tmp_path, 'one.so')}") == "6"
        assert ask("family").startswith("no child")
    assert support.function(support.report(tmp_path), "plugin_work")["calls"] == 1


@pytest.mark.slow
def test_a_stopped_monitor_is_given_up_and_the_report_names_the_library(tmp_path):
    with started(tmp_path) as (ask, _, monitors):
        [monitor] = monitors()
        support.suspend(monitor)
        try:
            assert ask(f"load {plugin_in(tmp_path, 'one.so')}") == "6"
        finally:
            os.kill(monitor, signal.SIGKILL)
    report = support.report(tmp_path)
    assert support.function(report, "load")["calls"] == 1
    assert any("one.so" in text and "does not answer" in text for text in report["warnings"])


def test_a_library_is_searched_after_the_program_has_dropped_root():
    if os.geteuid():
        pytest.skip("needs root")
    directory = support.scratch_directory()
    with started(directory) as (ask, _, _):
        assert ask("drop") == "0"
        assert ask(f"load {plugin_in(directory, 'one.so')}") == "6"
    assert support.function(support.report(directory), "plugin_work")["calls"] == 1


def test_a_client_without_the_token_gets_no_answer(tmp_path):
    with started(tmp_path) as (ask, _, _):
        name = re.search(r"@([0-9a-f]+)\.", ask("run"))[1].encode()
        hello, join = 3, 4
        wrong = (33).to_bytes(8, "little") + b"0" * 32 + bytes(8)
        with socket.socket(socket.AF_UNIX) as client, suppress(ConnectionResetError):
            client.connect(b"\0hwprof-" + name.rjust(16, b"0"))
            client.sendall(frame(hello, wrong) + frame(join, b""))
            assert client.recv(1) == b""
        assert ask(f"load {plugin_in(tmp_path, 'one.so')}") == "6"
    assert support.function(support.report(tmp_path), "plugin_work")["calls"] == 1


def frame(kind, body):
    return kind.to_bytes(4, "little") + len(body).to_bytes(4, "little") + body


def test_selectors_come_from_a_pipe_that_only_the_program_has(tmp_path):
    script = 'HWPROF_FUNCS=@/dev/fd/7 LD_PRELOAD=$1 "$2" 7< <(echo take_step)'
    command = ["bash", "-c", script, "-", support.LIBRARY, support.build("probe/steps.c")]
    assert support.run(command, cwd=tmp_path).returncode == 3
    assert support.function(support.report(tmp_path), "take_step")["calls"] == 20
