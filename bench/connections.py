"""What a server with a process for each connection leaves on the disk."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from figures import Row, Unavailable, series_of, take_turns
from harness import BUILD, Command, Options, elapsed_ms, report, report_command, require, run

# Debian's postgres exports these, and each connection calls them all.
FUNCS = (
    "standard_ExecutorStart,standard_ExecutorRun,standard_ExecutorEnd,standard_planner,"
    "pg_parse_query,PortalStart,PortalRun,InitPostgres,StartTransactionCommand,"
    "CommitTransactionCommand"
)
MIB = 2**20


def tool(name: str) -> Command:
    """PostgreSQL refuses to run as root."""
    if not (found := sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))):
        raise Unavailable("postgresql is not installed")
    return [*(["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []), found[-1]]


def disk_bytes(folder: Path) -> int:
    total = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


@contextmanager
def postgres(home: Path, output: Path) -> Iterator[None]:
    *user, control = tool("pg_ctl")
    settings = [f"LD_PRELOAD={home}/libhwprof.so", f"HWPROF_FUNCS={FUNCS}"]
    settings += [f"HWPROF_OUTPUT={output}/"]
    options = f"-k {home} -c listen_addresses= -c fsync=off -c autovacuum=off"
    run([*user, "env", *settings, control, "-D", "data", "-l", "log", "-o", options, "start"], home)
    try:
        yield
    finally:
        run([*user, control, "-D", "data", "stop"], home)


def connections(options: Options) -> list[Row]:
    """PostgreSQL with ten functions, and a connection for each transaction"""
    count = options.size(1000)

    def sample(home: Path) -> tuple[float, float, float]:
        output, most = home / "recordings", 0
        load = [*tool("pgbench"), "-h", home, "-n", "-C", "-f", "script", "-t", count, "postgres"]
        words = [str(word) for word in load]
        with postgres(home, output):
            with subprocess.Popen(words, cwd=home, stdout=subprocess.DEVNULL) as client:
                while client.poll() is None:
                    most = max(most, disk_bytes(output))
                    time.sleep(0.02)
            left = disk_bytes(output)
            report_ms = elapsed_ms(report_command(output), home)
        rows = {row["name"]: row["calls"] for row in report(output)["functions"]}
        require("functions called", len(rows), 10)
        require("statements", rows["standard_ExecutorRun"], count)
        shutil.rmtree(output)
        return left / MIB, max(most, left) / MIB, report_ms

    with TemporaryDirectory(prefix="hwprof-bench-") as name:
        home = Path(name)
        home.chmod(0o777)
        for part in "libhwprof.so", "hwprof-monitor":
            shutil.copy(BUILD / "preload" / part, home)
        (home / "script").write_text("select count(*) from pg_am;\n")
        run([*tool("initdb"), "--no-sync", "--no-locale", "-A", "trust", "data"], home)
        got = take_turns(options.rounds(7), {"ours": lambda: sample(home)})["ours"]
    return [
        Row(f"On disk after {count:,} connections", series_of(got, lambda one: one[0]), "MiB", 20),
        Row("The most on disk meanwhile", series_of(got, lambda one: one[1]), "MiB"),
        Row("`hwprof report` on them", series_of(got, lambda one: one[2]), "ms"),
    ]
