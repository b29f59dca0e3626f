"""A window of a live Redis and of a live Ceph OSD."""

import json

import pytest
import support
from live_support import total

pytestmark = pytest.mark.slow


def test_a_window_of_redis_has_exactly_its_777_hsets(tmp_path):
    server = [support.need("redis-server"), "--port", 0, "--unixsocket", "socket", "--save", ""]
    events = {"HWPROF_EVENTS": "allocs,alloc-bytes,frees"}

    def send(lines):
        client = [support.need("redis-cli"), "-s", "socket"]
        return support.run(client, cwd=tmp_path, input="".join(lines)).stdout.split()

    def window(pid, count, first):
        support.hwprof("reset", pid, check=True)
        support.hwprof("start", pid, check=True)
        assert send(f"hset k{first + i} field value\n" for i in range(count)) == ["1"] * count
        support.hwprof("stop", pid, check=True)
        assert send(f"hset after{first} f{i} value\n" for i in range(300)) == ["1"] * 300
        return support.function(support.report(tmp_path), "hsetCommand")

    command = [*support.preload("hsetCommand", events), *server, "--logfile", "log"]
    with support.background(command, cwd=tmp_path) as redis:
        support.wait_for(lambda: send("ping\n") == ["PONG"], "Redis")
        # Enough keys that the table of them is done growing, and will not grow in the windows.
        send(f"hset warm{i} field value\n" for i in range(2100))
        one = window(redis.pid, 1, 10000)
        many = window(redis.pid, 777, 20000)
        send("shutdown\n")
        assert redis.wait(support.TIMEOUT_S) == 0
    assert (one["calls"], many["calls"], many["measured"], many["open"]) == (1, 777, 777, 0)
    assert total(one, "allocs") >= 3
    assert total(many, "allocs") == 777 * total(one, "allocs")
    assert total(many, "alloc-bytes") == 777 * total(one, "alloc-bytes")
    assert support.function(support.report(tmp_path), "hsetCommand") == many


# The kernel's own figures for the thread are read just outside and just inside the window.
CEPH_WINDOW = """
set -e
task=$(dirname "$(grep -lx bstore_kv_sync /proc/$OSD_PID/task/*/comm)")
note() {
    echo "$1 $(date +%s%N) $(cut -d' ' -f1 "$task/schedstat")" \\
        "$(awk '/ctxt_switches/ {n += $2} END {print n}' "$task/status")" >>kernel
}
load() { rados -p bench bench 60 write -b 4096 -t 8 --max-objects 500 --no-cleanup >/dev/null; }
note before; "$ANALYZER" reset $OSD_PID; note begun
load
note ending; "$ANALYZER" stop $OSD_PID; note after
"$ANALYZER" report --format json . >stopped.json
load
note later
"""


def test_a_window_of_an_osd_has_the_open_kv_sync_threads_cost_alone(tmp_path):
    env = {"OBJECTS": 1000, "WHILE_RUNNING": CEPH_WINDOW, "ANALYZER": support.HWPROF}
    said = support.ceph("bluestore", support.preload("_kv_sync_thread"), tmp_path, **env)
    assert said["osd_exit_status"] == 0

    lines = map(str.split, (tmp_path / "kernel").read_text().splitlines())
    kernel = {words[0]: [int(word) for word in words[1:]] for words in lines}
    stopped = json.loads((tmp_path / "stopped.json").read_text())
    row = support.function(stopped, "_kv_sync_thread")
    assert (row["calls"], row["open"]) == (1, 1)
    for i, (event, slack) in enumerate(
        [("time-ns", 0.001), ("cpu-time-ns", 0.001), ("context-switches", 0)]
    ):
        least = kernel["ending"][i] - kernel["begun"][i]
        most = kernel["after"][i] - kernel["before"][i]
        print(event, least, total(row, event), most)
        assert 0 < least * (1 - slack) <= total(row, event) <= most * (1 + slack), event
        assert kernel["later"][i] > kernel["after"][i]
        ended = support.function(support.report(tmp_path), "_kv_sync_thread")
        assert total(ended, event) == total(row, event), event
