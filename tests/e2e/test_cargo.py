"""Programs that cargo builds and runs, with Debian's crates and no network."""

import os
import re
import shutil
from pathlib import Path

import pytest
import support

pytestmark = pytest.mark.slow

REGISTRY = Path("/usr/share/cargo/registry")
OFFLINE = f"""[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "{REGISTRY}"
"""


def package(name, directory):
    """A copy of one of tests/programs/async, and the options with which to run cargo in it."""
    root = shutil.copytree(support.PROGRAMS / "async" / name, directory / name)
    (root / ".cargo").mkdir()
    (root / ".cargo" / "config.toml").write_text(OFFLINE)
    tools = Path(support.current_rust("cargo")).parent
    settings = {"PATH": f"{tools}:{os.environ['PATH']}", "CARGO_HOME": directory / "home"}
    return {"cwd": root, "env": settings, "timeout": 600}


def test_a_tokio_servers_handler_has_its_requests_and_their_latency(tmp_path):
    if not list(REGISTRY.glob("tokio-1.*")):
        pytest.skip("librust-tokio-dev is not installed")
    options = package("server", tmp_path)
    support.run(["cargo", "build", "--release", "--offline"], check=True, **options)
    program = options["cwd"] / "target" / "release" / "server"
    run = support.profile([program], "Store::handle,never_answers", tmp_path)
    requests, median_ns, timeouts = map(int, run.stdout.split())
    handle, late = (support.function(run.report(), name) for name in ("handle", "never_answers"))
    assert (handle["calls"], handle["open"], handle["unwound"]) == (requests, 0, 0)
    assert handle["polls"] >= 2 * requests and len(handle["threads"]) > 1
    assert handle["counters"]["time-ns"]["p50"] == pytest.approx(median_ns, rel=0.1)
    assert (late["calls"], late["unwound"]) == (timeouts, timeouts)
    assert late["counters"]["time-ns"]["min"] >= 1e6


@pytest.mark.parametrize("command, selection", [("test", ["-f", "malloc"]), ("run", [])])
def test_the_build_is_left_out_unless_it_is_asked_for(command, selection, tmp_path):
    options, output = package("built", tmp_path), tmp_path / "out"
    output.mkdir()
    record = ["record", *selection, "-o", f"{output}/", "--", "cargo", command, "--offline"]
    done = support.hwprof(*record, check=True, **options)
    assert "those of the build are left out" in " ".join(done.stderr.split())

    def programs(*narrowing):
        report = support.report(*narrowing, output)
        rows = report["processes"] if selection else report["samples"]["functions"]
        return " ".join(Path(row.get("program") or row.get("module", "")).name for row in rows)

    assert "built" in programs()
    assert not re.search("rustc|cargo|build.script|collect2", programs())
    assert "rustc" in programs("--program", "rustc")
