"""The acceptance runner's own checks, with cross tools and emulators under them."""

import itertools
import re
import runpy
from pathlib import Path

import emulation
import pytest
import support

FOLDERS = [support.ACCEPTANCE / "cases", support.ROOT / "tests" / "cases"]
check = runpy.run_path(support.ACCEPTANCE / "run")["check"]
RUNNER = check.__globals__
KERNEL_CALLS = (
    r"\b(exec[lv]\w*|system|popen|posix_spawnp?|clone|mlockall|unshare|chroot)\("
    r"|SYS_clone|SECCOMP|confiner|RLIMIT_AS|/proc/self/task|-faults"
)


def variants(*folders):
    for source in sorted(path for folder in folders for path in folder.glob("*.*")):
        case = RUNNER["directives"](source)
        if case["arch"] in ([], ["aarch64"]) and not case["slow"] and source.suffix != ".sh":
            choices = (case[key] or default for key, default in RUNNER["DEFAULTS"].items())
            for number, variant in enumerate(itertools.product(*choices)):
                yield pytest.param(source, variant, id=f"{source.stem}-{number}")


def needs_kernel(source, variant):
    """qemu-user has no exec, seccomp, perf events, MADV_WIPEONFORK (for a fork that libc does not
    see) or clone without the flags of a thread. It has a thread of its own, which rules out a far
    patch and a count of tasks, and memory of its own, which limits count."""
    flags, _, launch = variant
    calls = re.search(KERNEL_CALLS, source.read_text())
    forks = source.stem in ("signal_forks", "signal_forks_in_first_call", "raw_forks")
    return calls or forks or launch.startswith("confine") or "-DFAR" in flags


def check_on(machine, source, variant, monkeypatch):
    def execute(command, **options):
        if command[0] in emulation.TOOLS:
            return emulation.cross(command, **options)
        if command[0] == support.HWPROF:
            return emulation.QemuUser().execute(command)
        return machine.execute(command, **options)

    monkeypatch.setitem(RUNNER, "execute", execute)
    check(support.BUILD, source, RUNNER["directives"](source), variant, support.scratch_directory())


@pytest.mark.parametrize(
    "source, variant", [v for v in variants(*FOLDERS) if not needs_kernel(*v.values)]
)
def test_under_qemu_user(source, variant, qemu_user, monkeypatch):
    check_on(qemu_user, source, variant, monkeypatch)


@pytest.mark.parametrize("source, variant", variants(*FOLDERS))
def test_under_qemu_system(source, variant, qemu_system, monkeypatch):
    check_on(qemu_system, source, variant, monkeypatch)


@pytest.mark.parametrize("source, variant", variants(Path(__file__).parent / "counters"))
def test_on_the_kernels_pmu_driver(source, variant, counting_system, monkeypatch):
    check_on(counting_system, source, variant, monkeypatch)
