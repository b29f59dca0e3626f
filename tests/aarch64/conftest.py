"""The emulators, as fixtures. scripts/test-aarch64 runs this folder."""

import emulation
import pytest


def machine(tmp_path_factory, options):
    system = emulation.QemuSystem(tmp_path_factory.mktemp("machine"), options)
    yield system
    system.close()


@pytest.fixture(scope="session")
def qemu_user():
    return emulation.QemuUser()


@pytest.fixture(scope="session")
def qemu_system(tmp_path_factory):
    yield from machine(tmp_path_factory, ["-cpu", emulation.NEWEST_CPU, "-smp", "2"])


@pytest.fixture(scope="session")
def counting_system(tmp_path_factory):
    """Its PMU counts exactly, and an instruction takes one cycle."""
    options = ["-cpu", "cortex-a57,pmu=on", "-icount", "shift=0,sleep=off"]
    yield from machine(tmp_path_factory, options)
