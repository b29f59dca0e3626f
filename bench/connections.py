"""What a server with a process for each connection leaves on the disk, and what it loses."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cpu_time import Server, bare_ns, cpu_ns_under_load, monitor_of, percent_added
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


def has_backend(postmaster: int) -> bool:
    """One that is ending, and not yet reaped, has no title."""
    for child in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split():
        with suppress(OSError):
            title = Path(f"/proc/{child}/cmdline").read_bytes()
            if not title or b"[local]" in title:
                return True
    return False


@contextmanager
def postgres(home: Path, name: str, settings: Command) -> Iterator[Server]:
    """Serves the data in the folder `name`, which also gets its socket. Its load is a number of
    connections."""
    *user, control = tool("pg_ctl")
    data = home / name
    options = f"-k {data} -c listen_addresses= -c fsync=off -c autovacuum=off"
    start: Command = [control, "-D", data, "-l", data / "log", "-o", options, "start"]
    run([*user, "env", *settings, *start], home)
    try:
        pid = int((data / "postmaster.pid").read_text().split()[0])

        def load(count: int) -> None:
            client: Command = [*tool("pgbench"), "-h", data, "-n", "-C", "-f", "script"]
            run([*client, "-t", count, "postgres"], home)
            while has_backend(pid):
                time.sleep(0.001)

        yield Server([pid], load)
    finally:
        run([*user, control, "-D", data, "stop"], home)


def profiled(home: Path, *settings: str) -> Command:
    return [f"LD_PRELOAD={home}/libhwprof.so", f"HWPROF_OUTPUT={home}/recordings/", *settings]


def disk_rows(options: Options, home: Path) -> list[Row]:
    count, output = options.size(1000), home / "recordings"

    def sample() -> tuple[float, float, float]:
        most = 0
        with postgres(home, "ours", profiled(home, f"HWPROF_FUNCS={FUNCS}")) as server:
            with ThreadPoolExecutor(1) as pool:
                client = pool.submit(server.load, count)
                while not client.done():
                    most = max(most, disk_bytes(output))
                    time.sleep(0.02)
                client.result()
            left = disk_bytes(output)
            report_ms = elapsed_ms(report_command(output), home)
        rows = {row["name"]: row["calls"] for row in report(output)["functions"]}
        require("functions called", len(rows), 10)
        require("statements", rows["standard_ExecutorRun"], count)
        shutil.rmtree(output)
        return left / MIB, max(most, left) / MIB, report_ms

    got = take_turns(options.rounds(7), {"ours": sample})["ours"]
    return [
        Row(f"On disk after {count:,} connections", series_of(got, lambda one: one[0]), "MiB", 20),
        Row("The most on disk meanwhile", series_of(got, lambda one: one[1]), "MiB"),
        Row("`hwprof report` on them", series_of(got, lambda one: one[2]), "ms"),
    ]


def budget_rows(options: Options, home: Path) -> list[Row]:
    first_count, later_count = options.size(100), options.size(200)
    settings = profiled(home, "HWPROF_FUNCS=*", "HWPROF_BUDGET=2%")
    first, later = [], []
    for _ in range(options.rounds(9)):
        with postgres(home, "bare", []) as bare, postgres(home, "ours", settings) as ours:
            ours.pids.append(monitor_of(home / "recordings"))
            first.append(cpu_ns_under_load({"bare": bare, "ours": ours}, first_count))
            later.append(cpu_ns_under_load({"bare": bare, "ours": ours}, later_count))
        rows = {row["name"]: row["calls"] for row in report(home / "recordings")["functions"]}
        require("statements", rows.get("standard_ExecutorRun", 0), 1, first_count + later_count)
        shutil.rmtree(home / "recordings")
    return [
        Row("CPU time a connection, bare", bare_ns(later) / (1e6 * later_count), "ms"),
        Row(f"Added to the first {first_count} under `*` and 2%", percent_added(first), "%"),
        Row(f"Added to the next {later_count}", percent_added(later), "%"),
    ]


def connections(options: Options) -> list[Row]:
    """PostgreSQL with a connection for each transaction: ten functions, and all under a budget"""
    with TemporaryDirectory(prefix="hwprof-bench-") as name:
        home = Path(name)
        home.chmod(0o777)
        for part in "libhwprof.so", "hwprof-monitor":
            shutil.copy(BUILD / "preload" / part, home)
        (home / "script").write_text("select count(*) from pg_am;\n")
        for data in "bare", "ours":
            run([*tool("initdb"), "--no-sync", "--no-locale", "-A", "trust", data], home)
        return disk_rows(options, home) + budget_rows(options, home)
