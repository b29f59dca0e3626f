"""Arguments in Debian's stripped servers, as they run."""

import json
import re
import signal

import attach_support
import pytest
import servers
import support
from attach_support import recorder

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    attach_support.require_the_right_to_trace()
    monkeypatch.chdir(tmp_path)


def slowest(function, path):
    done = support.hwprof("slowest", function, "--format", "json", path, check=True)
    return json.loads(done.stdout)["calls"]


def test_the_planted_query_is_the_slowest_of_mariadb():
    planted = "select sleep(2), 'planted'"
    options = ["--arg", "dispatch_command:arg3/s(arg4)", "-o", "out/"]
    with servers.mariadb() as database, recorder(".", database.pid, *options) as recording:
        database.select(300)
        database.sql(planted)
        database.select(300)
        recording.finish(signal.SIGINT)
        first = slowest("dispatch_command", "out")[0]
        assert (first["args"], first["pid"]) == ({"arg3": planted}, database.pid)


def test_the_planted_query_is_the_slowest_of_postgres_though_its_backend_was_folded():
    planted, function = "select pg_sleep(2), pg_backend_pid()", servers.Postgres.EXECUTOR_FUNCTION
    options = ["--arg", f"{function}:arg1->16/s", "-o", "out/", "--keep-ended", 4]
    with servers.postgres() as database, recorder(".", database.pid, *options) as recording:
        database.pgbench(10)
        backend = int(database.sql(planted).split("|")[1])
        database.pgbench(10)
        recording.finish(signal.SIGINT)
    first = slowest(function, "out")[0]
    assert (first["args"], first["pid"]) == ({"arg1->16": planted}, backend)
    rows = support.report("--by", "arg1->16", "out")["functions"]
    assert sorted(row["calls"] for row in rows) == [1, 40, 40]


def test_redis_is_split_by_command_as_its_own_statistics_are():
    client = [support.need("redis-cli"), "-s", "socket"]

    def record(folder, specs, command):
        options = ["-p", redis.pid, "--no-report", "--arg", f"call:{specs}", "-o", f"{folder}/"]
        support.hwprof("record", *options, "--", *command, check=True)

    def find_command_name():
        """client->cmd->declared_name, which each version has elsewhere."""
        for first in range(96, 288, 48):
            specs = ",".join(f"arg1->{offset}->0/s" for offset in range(first, first + 48, 8))
            record(first, specs, [*client, "PING"])
            for spec, value in slowest("call", first)[0]["args"].items():
                if value == "ping":
                    return spec
        pytest.fail("no field of the client leads to its command")

    server = [support.need("redis-server"), "--port", 0, "--unixsocket", "socket", "--save", ""]
    load = [support.need("redis-benchmark"), "-s", "socket", "-n", 1234, "-q", "-t"]
    with support.background([*server, "--logfile", "log"]) as redis:
        support.wait_for(lambda: support.run([*client, "ping"]).stdout == "PONG\n", "Redis")
        spec = find_command_name()
        support.run([*client, "config", "resetstat"], check=True)
        record("out", f"{spec}/s", [*load, "set,incr,lpush,lrange_100,ping"])
        statistics = support.run([*client, "info", "commandstats"]).stdout
    counted = {}
    for name, calls in re.findall(r"cmdstat_(?:\w+\|)?(\w+):calls=(\d+)", statistics):
        counted[name] = counted.get(name, 0) + int(calls)
    assert counted.pop("resetstat") == 1 and counted["set"] == 1234
    rows = support.report("--by", spec, "out")["functions"]
    assert {row["value"]: row["calls"] for row in rows} == counted
