"""--arg finds each value where the AArch64 ABI puts it."""

import json

import argument_cases as cases
import emulation
import pytest
import support


@pytest.mark.parametrize(
    "source, command, expected",
    [
        ("kinds.c", ["gcc", "-O2", "-g"], cases.C),
        ("kinds.c", ["gcc", "-O2"], cases.C_WITHOUT_DWARF),
        ("kinds.cc", ["g++", "-O2", "-g"], cases.CXX),
        ("kinds.rs", ["rustc", "-O", "-g"], cases.RUST),
    ],
    ids=["c", "c without dwarf", "c++", "rust"],
)
def test_values_are_those_that_were_passed(source, command, expected, qemu_user):
    folder = support.scratch_directory()
    support.copy_library(folder)
    program = folder / "kinds"
    built = emulation.cross([*command, support.PROGRAMS / "arguments" / source, "-o", program])
    assert built.returncode == 0, built.stderr
    settings = [f"LD_PRELOAD={folder / support.LIBRARY.name}"]
    settings.append(f"HWPROF_ARGS={cases.variable(expected)}")
    done = qemu_user.execute(["env", *settings, program], cwd=folder)
    assert (done.returncode, done.stdout) == (0, qemu_user.execute([program]).stdout), done.stderr
    listing = qemu_user.execute([support.HWPROF, "slowest", "*", "-n20", "--format=json", folder])
    cases.check(expected, json.loads(listing.stdout))
