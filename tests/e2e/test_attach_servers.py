"""Attaching to Debian's servers, each against its own count or the kernel's."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attach_support
import live_support
import pytest
import servers
import support
from attach_support import changed_files, recorder, wait_until_blocked
from live_support import total

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    attach_support.require_the_right_to_trace()
    monkeypatch.chdir(tmp_path)


def hwprof(*arguments):
    return support.hwprof(*arguments, check=True)


def calls(report, name):
    return support.function(report, name)["calls"]


def scraped_calls(exporter, name):
    wanted = "hwprof_calls_total{", f'function="{name}"'
    return sum(v for key, v in exporter.samples().items() if all(part in key for part in wanted))


def has_memory(pid):
    """A process that is ending loses it some time before it becomes a zombie."""
    try:
        return bool(Path(f"/proc/{pid}/maps").read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return False


def changed_in_tree(pid):
    """A child may end meanwhile, and then its code reads as empty or not at all."""
    changed = changed_files(pid)
    for child in servers.children(pid):
        try:
            in_child = changed_files(child)
        except OSError:
            assert not has_memory(child)
            continue
        if has_memory(child):
            changed |= in_child
    return changed


def wait_until_idle(web):
    """A request's call outlasts its answer and its line in the log, and an attach counts it."""
    for worker in web.workers():
        wait_until_blocked(worker)


def test_postgres_executes_what_pg_stat_statements_says():
    function = servers.Postgres.EXECUTOR_FUNCTION
    with servers.postgres() as database, ThreadPoolExecutor() as pool:
        load = pool.submit(database.pgbench, 150)
        support.wait_for(database.executions, "the load")
        hwprof("attach", database.pid, "-f", function, "-o", "out/")
        load.result()
        with live_support.server(database.pid) as exporter:
            before = database.executions()
            hwprof("reset", database.pid)
            database.pgbench(100)
            hwprof("stop", database.pid)
            executions = database.executions() - before
            assert calls(support.report(database.pid), function) == executions == 400
            assert scraped_calls(exporter, function) == executions

        before = database.executions()
        with recorder(".", database.pid, "-f", "pg_plan_query") as recording:
            database.pgbench(50)
            window = recording.finish(signal.SIGINT)
        executions = database.executions() - before
        assert calls(window, function) == calls(window, "pg_plan_query") == executions == 200

        load = pool.submit(database.pgbench, 100)
        support.wait_for(lambda: database.executions() > before + executions, "the load")
        hwprof("detach", database.pid)
        load.result()
        assert changed_in_tree(database.pid) == set()
        assert calls(support.report("out"), function) == 600


def test_nginx_serves_its_requests_across_a_reload():
    function = servers.Nginx.REQUEST_FUNCTION
    with servers.nginx() as web:
        web.request(5)
        wait_until_idle(web)
        hwprof("attach", web.pid, "-f", function, "-o", "out/")
        with live_support.server(web.pid) as exporter:
            web.request(10)
            web.reload()
            web.request(32)
            assert calls(support.report(web.pid), function) == 42
            assert scraped_calls(exporter, function) == 42
        hwprof("detach", web.pid)
        web.reload()
        web.request(7)
        assert calls(support.report("out"), function) == 42

        support.wait_for(lambda: web.logged_requests() == 54, "the log")
        wait_until_idle(web)
        with recorder(".", web.pid, "-f", function) as recording, ThreadPoolExecutor() as pool:
            load = pool.submit(web.load, 2)
            support.wait_for(lambda: web.logged_requests() > 54, "the load")
            web.reload()
            load.result()
            web.reload()  # the workers that served it have ended, and so logged all
            report = recording.finish(signal.SIGINT)
        assert calls(report, function) == web.logged_requests() - 54
        assert changed_in_tree(web.pid) == set()


def test_redis_runs_the_commands_of_its_statistics():
    def ask(*words):
        return support.run([support.need("redis-cli"), "-s", "socket", *words]).stdout

    server = [support.need("redis-server"), "--port", 0, "--unixsocket", "socket", "--save", ""]
    load = [support.need("redis-benchmark"), "-s", "socket", "-t", "hset", "-n", 7777, "-q"]
    with support.background([*server, "--logfile", "log"]) as redis:
        support.wait_for(lambda: ask("ping") == "PONG\n", "Redis")
        support.run(load, check=True)
        ask("config", "resetstat")
        options = ["-f", "hsetCommand,aeMain", "--format", "json", "--report", "report.json"]
        hwprof("record", "-p", redis.pid, *options, "--", *load)
        counted = int(ask("info", "commandstats").split("cmdstat_hset:calls=")[1].split(",")[0])
        with open("report.json") as file:
            report = json.load(file)
        assert calls(report, "hsetCommand") == counted >= 7777
        assert (calls(report, "aeMain"), support.function(report, "aeMain")["open"]) == (1, 1)
        assert changed_files(redis.pid) == set()
        ask("shutdown")
        assert redis.wait(support.TIMEOUT_S) == 0


def test_mariadb_runs_the_selects_of_its_status():
    function = servers.MariaDB.SELECT_FUNCTION
    with servers.mariadb() as database, ThreadPoolExecutor() as pool:
        database.select(10)
        before = database.selects()
        with recorder(".", database.pid, "-f", function) as recording:
            list(pool.map(database.select, [100, 200, 477]))
            report = recording.finish(signal.SIGINT)
        assert calls(report, function) == database.selects() - before == 777
        assert changed_files(database.pid) == set()
        database.select(10)


# The first attach and its detach meet an OSD under load, so the kernel's count is read on both
# sides of each. The second window has the whole of one load.
CEPH_WINDOWS = """
set -e
task=$(dirname "$(grep -lx bstore_kv_sync /proc/$OSD_PID/task/*/comm)")
note() {
    transactions=$([[ -z $2 ]] || ceph --admin-daemon "${CEPH_CONF%/*}/ceph-osd.0.asok" perf dump |
        jq .bluestore.bluestore_txc)
    echo "$1 $(awk '/ctxt_switches/ {n += $2} END {print n}' "$task/status") $transactions" >>kernel
}
load="rados -p bench bench 60 write -b 4096 -t 8 --no-cleanup --max-objects"
$load 1000000 >/dev/null &
sleep 1
note before; "$ANALYZER" attach $OSD_PID -f _kv_sync_thread -o busy.hwp; note attached
sleep 3
note detaching; "$ANALYZER" detach $OSD_PID; note after
kill $!; wait $! || true
sleep 1
note idle counted
"$ANALYZER" record -p $OSD_PID -f _kv_sync_thread,BlueStore::queue_transactions -o whole.hwp \
    --no-report -- $load 2000 >/dev/null
note done counted
"""


def test_an_osds_kv_sync_thread_has_the_kernels_context_switches(tmp_path):
    env = {"OBJECTS": 1000, "WHILE_RUNNING": CEPH_WINDOWS, "ANALYZER": support.HWPROF}
    assert support.ceph("bluestore", [], tmp_path, **env)["osd_exit_status"] == 0
    lines = [line.split() for line in (tmp_path / "kernel").read_text().splitlines()]
    switches = {words[0]: int(words[1]) for words in lines}
    before, after = (int(words[2]) for words in lines[-2:])

    busy, whole = (support.report(name) for name in ("busy.hwp", "whole.hwp"))
    rows = [support.function(report, "_kv_sync_thread") for report in (busy, whole)]
    assert [(row["calls"], row["open"]) for row in rows] == [(1, 1), (1, 1)]
    under_load, of_load = (total(row, "context-switches") for row in rows)
    least = switches["detaching"] - switches["attached"]
    most = switches["after"] - switches["before"]
    expected = switches["done"] - switches["idle"]
    print(f"{under_load} switches for {least} to {most} in /proc; {of_load} for {expected}")
    assert 0 < least <= under_load <= most
    assert of_load == pytest.approx(expected, rel=0.05)
    assert 2000 <= calls(whole, "queue_transactions") <= after - before
