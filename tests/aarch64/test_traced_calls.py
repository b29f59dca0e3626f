"""Sampling by ptrace on Debian's kernel, which hides a call's first argument."""

import shutil

import emulation
import pytest
import support


@pytest.mark.parametrize(
    "program, arguments",
    [
        ("habits", "timed_waits 300"),
        ("habits", "transfers 5"),
        ("habits", "signals 200"),
        ("whole_calls", "writev 30"),
        ("whole_calls", "sendmsg 30"),
        ("whole_calls", "splice 30"),
    ],
)
def test_ptrace_disturbs_no_wait_or_transfer(program, arguments, qemu_system):
    folder = support.scratch_directory()
    shutil.copy(support.HWPROF, folder)
    for name, flags in (program, ["-pthread"]), ("no_perf", ["-shared", "-fPIC"]):
        source = support.PROGRAMS / "sampling" / f"{name}.c"
        emulation.cross(["gcc", "-O2", source, *flags, "-o", folder / name], check=True)
    record = ["./hwprof", "record", "--sample", 10000, f"./{program}", *arguments.split()]
    done = qemu_system.execute(["env", "LD_PRELOAD=./no_perf", *record], cwd=folder)
    assert done.returncode == 0 and "with ptrace" in done.stderr, done.stderr
