"""Sampled stacks on Debian's kernel, with and without pointer authentication."""

import emulation
import pytest
import support

ON_CPU = {
    "plain": ";main;plain;inlined;in_plain",
    "thread": ";thread_main;in_thread",
    "signalled": ";handler;in_handler",
    "library": ";main;library;in_library",
    "generated": ";main;generated;JS:*made up.js:1;in_callback",
}


def assert_complete(folded, expected):
    weights = [(line, int(line.rsplit(" ", 1)[1])) for line in folded.splitlines()]
    inside = [(line, weight) for line, weight in weights if expected.rsplit(";", 1)[1] in line]
    right = [weight for line, weight in inside if expected in line and "[unknown" not in line]
    assert sum(right) > 0.9 * sum(weight for _, weight in inside) > 0, folded


@pytest.mark.parametrize("protection", ["none", "standard"])
def test_sampled_stacks_reach_the_start_of_their_thread(protection, qemu_system):
    folder = support.scratch_directory()
    support.copy_library(folder, support.HWPROF)
    for name in "frames", "measured":
        flags = ["-O2", "-g", "-pthread", f"-mbranch-protection={protection}", "-o", folder / name]
        flags += [f"-I{support.ROOT}"]
        emulation.cross(["gcc", support.PROGRAMS / "unwind" / f"{name}.c", *flags], check=True)
    script = f"""
        export HWPROF_LIBRARY="$PWD/libhwprof.so"
        ./hwprof record -o frames.hwp -- ./frames {' '.join(ON_CPU)} blocked
        ./hwprof record -o measured.hwp -f request,inside --sample 999 -- ./measured 100
    """
    done = qemu_system.execute(["/bin/busybox", "sh", "-ec", script], cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr

    def folded(name, event):
        command = [support.HWPROF, "export", "--format=folded", f"--event={event}", folder / name]
        return emulation.QemuUser().execute(command).stdout

    stacks = folded("frames.hwp", "cpu")
    for expected in ON_CPU.values():
        assert_complete(stacks, expected)
    assert_complete(folded("frames.hwp", "off-cpu-with-idle"), ";main;blocked;descend;in_sleep")
    assert_complete(folded("measured.hwp", "cpu"), ";main;request;inside")
