"""Native stacks reach the start of their thread, also from a signal handler."""

import json

import emulation
import pytest
import support


@pytest.mark.parametrize("emulator", ["qemu_user", "qemu_system"])
@pytest.mark.parametrize("way", ["outer", "through_libc", "fault"])
def test_stack_is_whole(way, emulator, request):
    machine, folder = request.getfixturevalue(emulator), support.scratch_directory()
    support.copy_library(folder)
    program, source = folder / "callers", support.PROGRAMS / "stacks/callers.c"
    built = emulation.cross(["gcc", "-O2", "-g", "-fomit-frame-pointer", source, "-o", program])
    assert built.returncode == 0, built.stderr
    settings = [f"LD_PRELOAD={folder / support.LIBRARY.name}", "HWPROF_STACKS=all"]
    done = machine.execute(["env", *settings, "HWPROF_FUNCS=leaf", program, way], cwd=folder)
    assert done.returncode == 0, done.stderr

    command = [support.HWPROF, "explain", "--format", "json", "leaf", folder]
    (stack,) = json.loads(emulation.QemuUser().execute(command).stdout)["functions"][0]["stacks"]
    names = [frame["name"] for frame in stack["frames"]]
    assert way in names and "main" in names and names[-1] == "_start", names
