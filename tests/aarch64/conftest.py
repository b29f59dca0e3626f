"""The emulators, as fixtures. scripts/test-aarch64 runs this folder."""

import emulation
import pytest


def machine(tmp_path_factory, cpu):
    system = emulation.QemuSystem(tmp_path_factory.mktemp("machine"), cpu)
    yield system
    system.close()


@pytest.fixture(scope="session")
def qemu_user():
    return emulation.QemuUser()


@pytest.fixture(scope="session")
def qemu_system(tmp_path_factory):
    yield from machine(tmp_path_factory, emulation.NEWEST_CPU)


@pytest.fixture(scope="session")
def counting_system(tmp_path_factory):
    """A CPU of the first generation, with no SVE."""
    yield from machine(tmp_path_factory, "cortex-a57,pmu=on")
