"""Attaching on Debian's kernel, with and without pointer authentication."""

import json
from pathlib import Path

import emulation
import pytest
import support

WAITERS = ["wait_in_epoll", "wait_for_signal", "wait_for_socket"]
BUILDS = {
    "counted": ["gcc", "counted.c"],
    "static": ["gcc", "counted.c", "-static"],
    "busy": ["g++", "busy.cc", "-pthread"],
}


def run_script(machine, script, builds, *common_flags):
    """Returns the folder that it has run in, and its output."""
    folder = support.scratch_directory()
    scripts = [Path(__file__).with_name(name) for name in (script, "line_host.sh")]
    support.copy_library(folder, support.HWPROF, *scripts)
    for name, (tool, source, *flags) in builds.items():
        flags += ["-O2", *common_flags, "-o", folder / name]
        built = emulation.cross([tool, support.PROGRAMS / "attach" / source, *flags])
        assert built.returncode == 0, built.stderr
    done = machine.execute(["/bin/busybox", "sh", script], cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "hooks for unwinders stay" not in done.stderr
    return folder, done.stdout


def report(recording):
    command = [support.HWPROF, "report", "--format", "json", recording]
    return json.loads(emulation.QemuUser().execute(command).stdout)


@pytest.mark.parametrize("protection", ["none", "standard"])
def test_attach_change_and_detach(protection, qemu_system):
    flag = f"-mbranch-protection={protection}"
    folder, output = run_script(qemu_system, "attach.sh", BUILDS, flag)
    assert "counted: 5\n" in output
    assert "busy: 0 0\n" in output, "a wrong result, or an EINTR"

    counted, busy = report(folder / "counted.hwp"), report(folder / "busy3.hwp")
    assert support.function(counted, "other_step")["calls"] == 1777
    assert support.function(report(folder / "static.hwp"), "other_step")["calls"] == 123
    assert support.function(busy, "descend")["unwound"] > 0
    assert support.function(counted, "serve")["open"] == 1
    assert [support.function(busy, name)["open"] for name in WAITERS] == [1, 1, 1]


@pytest.mark.parametrize(
    "build",
    [
        ["gcc", "deep.c", "-mbranch-protection=none"],
        ["gcc", "deep.c", "-mbranch-protection=standard", "-fomit-frame-pointer"],
        ["gcc", "deep.c", "-mbranch-protection=pac-ret+b-key"],
        ["clang++", "deep.c", "-mbranch-protection=standard"],
    ],
    ids=["unsigned", "key A", "key B", "clang"],
)
def test_no_signature_is_misread_among_many_open_calls(build, qemu_system):
    """A signature has 7 bits. So among these calls, some are all zeros, and some fit both keys."""
    folder, output = run_script(qemu_system, "attach_deep.sh", {"deep": build})
    assert "returns: 1000\n" in output and "returns: 1500\n" in output
    assert support.function(report(folder / "earlier.hwp"), "descend")["open"] == 1000


def test_a_late_or_missing_unwind_table_does_no_harm(qemu_system):
    builds = {"odd_tables": ["g++", "odd_tables.cc"]}
    folder, output = run_script(qemu_system, "attach_odd_tables.sh", builds)
    assert "hooks for unwinders stay" in output and "at the end: caught\n" in output
    assert support.function(report(folder / "odd.hwp"), "wait_and_throw")["calls"] == 1
