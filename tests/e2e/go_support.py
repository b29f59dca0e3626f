"""Builds Go programs with each Go that the tests have, and in each way that they can be linked."""

import functools

import support

GOS = {
    "debian": lambda: support.need("go"),
    "current": support.current_go,
    "oldest": lambda: support.toolchain("oldest-go", "go"),
}

# conda-forge's Go names no C compiler. The last two keep any Go off the network.
ENVIRONMENT = {"CC": "gcc", "CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "GOPROXY": "off"}


@functools.cache
def build(source, *flags, go="debian", **settings):
    """Compiles a file of tests/programs once. `settings` are variables, such as CGO_ENABLED."""
    source = support.PROGRAMS / source
    output = support.scratch_directory() / source.stem
    command = [GOS[go](), "build", "-o", output, *flags, source]
    support.run(command, env=ENVIRONMENT | settings, cwd=output.parent, check=True, timeout=600)
    return output
