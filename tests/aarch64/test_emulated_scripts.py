"""The cases that are shell scripts. The script runs here, with stand-ins first in its PATH: cross
tools, and an `env` and a `hwprof` that hand their command to an emulator through a socket."""

import json
import os
import shlex
import socketserver
import sys
import threading
from contextlib import contextmanager

import emulation
import pytest
import support

# These command a live process; see test_begun_while_paused.
LIVE = ("begun_while_paused", "window_with_children")
SCRIPTS = [path for path in sorted(support.ACCEPTANCE.glob("cases/*.sh")) if path.stem not in LIVE]
NEED_EXEC = ("wrapper_process", "gate_needs_its_functions")
CLIENT = """
import json, socket, sys
with socket.socket(socket.AF_UNIX) as emulator:
    emulator.connect(sys.argv[1])
    emulator.sendall(json.dumps(sys.argv[2:]).encode() + b"\\n")
    status, stdout, stderr = json.load(emulator.makefile())
sys.stdout.write(stdout)
sys.stderr.write(stderr)
sys.exit(status if status >= 0 else 128 - status)
"""


@contextmanager
def serving(machine, address, cwd):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            done = machine.execute(json.loads(self.rfile.readline()), cwd=cwd)
            self.wfile.write(json.dumps([done.returncode, done.stdout, done.stderr]).encode())

    with socketserver.ThreadingUnixStreamServer(str(address), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


def write_stand_in(path, command):
    words = shlex.join(str(word) for word in command)
    path.write_text(f'#!/bin/sh\nPATH=${{PATH#*:}} exec {words} "$@"\n')
    path.chmod(0o755)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(script, request):
    machine = request.getfixturevalue("qemu_system" if script.stem in NEED_EXEC else "qemu_user")
    work, tools = support.scratch_directory(), support.scratch_directory()
    support.copy_library(work, support.HWPROF)
    for name, command in emulation.TOOLS.items():
        write_stand_in(tools / name, command)
    client = [sys.executable, "-c", CLIENT, tools / "socket"]
    write_stand_in(tools / "env", [*client, "env"])
    write_stand_in(tools / "hwprof", [*client, work / "hwprof"])
    settings = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "HWPROF": tools / "hwprof",
        "LIB": work / support.LIBRARY.name,
    }
    with serving(machine, tools / "socket", work):
        done = support.run(["bash", script], cwd=work, env=settings, timeout=900)
    if "goboringcrypto_linux_arm64.syso': No such file" in done.stderr:
        support.machine_lacks("BoringSSL's FIPS module for AArch64, which came with Go 1.20")
    assert done.returncode == 0, done.stdout + done.stderr


def test_begun_while_paused(qemu_system):
    """The script runs two commands at once, and the machine takes one. qemu-user is no way out: it
    makes up a process's start time, by which `hwprof start` knows the process."""
    work = support.scratch_directory()
    support.copy_library(work, support.HWPROF)
    source = "__attribute__((noipa)) void compact(int s) { sleep(s); }"
    source += "int main(void) { compact(0), compact(3); }"
    emulation.cross(["gcc", "-w", "-O2", "-xc", "-", "-o", work / "m"], input=source, check=True)
    script = "LD_PRELOAD=./libhwprof.so HWPROF_FUNCS=compact HWPROF_PAUSED=1 ./m &"
    script += "sleep 1 && ./hwprof start . && wait && ./hwprof report --format json . >report"
    done = qemu_system.execute(["/bin/busybox", "sh", "-c", script], cwd=work)
    assert done.returncode == 0, done.stderr
    compact = support.function(json.loads((work / "report").read_text()), "compact")
    assert compact["counters"]["time-ns"]["total"] > 1e9
