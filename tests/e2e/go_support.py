"""Builds Go programs with each Go that the tests have, and in each way that they can be linked."""

import functools
import platform

import pytest
import support

GOS = {
    "debian": lambda: support.need("go"),
    "current": support.current_go,
    "oldest": lambda: support.toolchain("oldest-go", "go"),
}

# conda-forge's Go names no C compiler. The last two keep any Go off the network.
ENVIRONMENT = {"CC": "gcc", "CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "GOPROXY": "off"}

ONLY_WHERE_MEASURED = pytest.mark.skipif(
    platform.machine() != "x86_64", reason=support.MACHINE_LACKS + "an x86-64 CPU"
)


@functools.cache
def build(source, *flags, go="debian", **settings):
    """Compiles a file of tests/programs once. `settings` are variables, such as CGO_ENABLED."""
    source = support.PROGRAMS / source
    output = support.scratch_directory() / source.stem
    command = [GOS[go](), "build", "-o", output, *flags, source]
    env = ENVIRONMENT | {"GOGC": "400"} | settings  # the compiler spends less time in its collector
    support.run(command, env=env, cwd=output.parent, check=True, timeout=600)
    return output


def errors_after_a_round(host):
    """Waits for a round of each worker of go_hosts/busy.go. Returns its errors and EINTRs."""
    rounds = int(host.ask().split()[0])
    support.wait_for(lambda: int(host.ask().split()[0]) > rounds + 1, "the workers")
    return tuple(int(count) for count in host.ask().split()[1:])
