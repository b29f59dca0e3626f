"""The main job: four functions of the distribution's stock, stripped ceph-osd."""

import json
import os
import re
import shlex

import pytest
import support

pytestmark = pytest.mark.slow

FUNCS = [
    "_kv_sync_thread",
    "BlueStore::queue_transactions",
    "BlueStore::_txc_state_proc",
    "RocksDBStore::submit_transaction_sync",
]
# Reports on the running OSD, then saves what the kernel says of the thread.
SNAPSHOT = f"""sleep 1
    {shlex.quote(str(support.HWPROF))} report --format json . >live.json
    cat $(grep -l '^Name:.bstore_kv_sync' /proc/$OSD_PID/task/*/status) >status"""


def switches_in(status_file):
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", status_file.read_text())))


def as_a_service():
    """As in Ceph's unit: no memory is writable and executable, and root gives way to a user."""
    give_way = 'chown -R ceph: "${CEPH_CONF%/*}" && exec "$@" --setuser ceph --setgroup ceph'
    owner = ["bash", "-c", give_way, "-"] if os.geteuid() == 0 else []
    return owner + support.confine("write-xor-exec")


def without_perf():
    return support.confine("perf-denied")


@pytest.mark.parametrize(
    "stop, status, launcher",
    [("TERM", 0, as_a_service), ("KILL", 137, list), ("KILL", 137, without_perf)],
    ids=["as a service", "killed", "killed without perf"],
)
def test_figures_agree_with_ceph_and_the_kernel(tmp_path, stop, status, launcher):
    prefix = launcher() + support.preload(",".join(FUNCS))
    said = support.ceph("bluestore", prefix, tmp_path, STOP_SIGNAL=stop, WHILE_RUNNING=SNAPSHOT)
    assert (said["writes"], said["osd_exit_status"]) == (10000, status)

    for report in json.loads((tmp_path / "live.json").read_text()), support.report(tmp_path):
        assert report["skipped"] == []
        sync, queue, states, submit = (support.function(report, name) for name in FUNCS)
        assert 0 <= queue["calls"] - said["transactions"] <= 1
        assert 0 <= submit["calls"] - said["rocksdb_sync_submits"] <= 1
        assert states["calls"] > queue["calls"]
        assert (sync["calls"], sync["open"]) == (1, 1)
        assert [thread["name"] for thread in sync["threads"]] == ["bstore_kv_sync"]
        switches, expected = sync["counters"]["context-switches"], switches_in(tmp_path / "status")
        assert switches["total"] == pytest.approx(expected, rel=0.05)
        print(f"{queue['calls']} calls for {said['transactions']} transactions;", end=" ")
        print(f"{switches['total']} switches for {expected} in /proc")


@pytest.mark.parametrize("arguments", [None, "-f"], ids=["forked", "foreground"])
def test_formatting_agrees_with_cephs_log(tmp_path, arguments):
    prefix = support.preload(",".join(FUNCS), {"CEPH_ARGS": arguments})
    said = support.ceph("offline", prefix, tmp_path)
    report = support.report(tmp_path)
    sync = support.function(report, "_kv_sync_thread")
    assert sync["calls"] == said["kv_sync_thread_entered"] > 0
    assert sync["calls"] - sync["open"] == said["kv_sync_thread_returned"]
    assert support.function(report, "queue_transactions")["calls"] == said["transactions"]
