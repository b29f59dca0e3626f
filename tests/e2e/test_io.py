"""read-bytes, write-bytes, io-calls, fsyncs and syscalls, against strace."""

import re

import pytest
import support

EVENTS = ("read-bytes", "write-bytes", "io-calls", "fsyncs")
READS = {"read", "pread64", "readv", "preadv", "preadv2", "recvfrom", "recvmsg"}
WRITES = {"write", "pwrite64", "writev", "pwritev", "pwritev2", "sendto", "sendmsg"}
COPIES = {"sendfile", "copy_file_range"}
SYNCS = {"fsync", "fdatasync"}
USES = "plain offsets vectors sockets stdio copies syncs failures".split()


def straced(command, directory):
    """Each system call of a bare run: its name, its result and the functions on its stack."""
    directory.mkdir()
    strace = [support.need("strace"), "-ff", "-k", "-s", 0, "-o", "trace"]
    support.run([*strace, *command], cwd=directory, check=True)
    text = "".join(trace.read_text() for trace in directory.glob("trace.*"))
    calls = re.findall(r"^(\w+)\(.*\) += (-?\d+).*\n((?: > .*\n)*)", text, re.MULTILINE)
    return [(name, int(result), set(re.findall(r"\((\w+)\+", at))) for name, result, at in calls]


def expected_of(calls, function):
    inside = [(name, max(result, 0)) for name, result, stack in calls if function in stack]
    assert inside, function
    return {
        "read-bytes": sum(moved for name, moved in inside if name in READS | COPIES),
        "write-bytes": sum(moved for name, moved in inside if name in WRITES | COPIES),
        "io-calls": sum(name in READS | WRITES | COPIES for name, _ in inside),
        "fsyncs": sum(name in SYNCS for name, _ in inside),
    }


def counted_in(report, function):
    counters = support.function(report, function)["counters"]
    return {event: counters[event]["total"] for event in EVENTS}


@pytest.mark.parametrize("selectors", ["use_*", "use_*,::read,::write,::fsync"])
def test_each_way_to_move_bytes_agrees_with_strace(tmp_path, selectors):
    command = [support.build("io/transfers.c", "-fno-optimize-sibling-calls")]
    calls = straced(command, tmp_path / "bare")
    env = {"HWPROF_EVENTS": ",".join(EVENTS)}
    report = support.profile_unharmed(command, selectors, tmp_path, env=env).report()
    counted = {use: counted_in(report, f"use_{use}") for use in USES}
    assert counted == {use: expected_of(calls, f"use_{use}") for use in USES}
    # strace gives these calls' results in messages: each of two threads sends 42 and 30 bytes.
    assert list(counted_in(report, "use_batches").values()) == [144, 144, 4, 0]


def with_tracefs():
    """A command prefix that mounts tracefs for that command alone, where we may."""
    script = 'mount -t tracefs nodev /sys/kernel/tracing && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    return prefix if support.run([*prefix, "true"]).returncode == 0 else []


def test_system_calls_agree_with_strace(tmp_path):
    command = [support.build("io/transfers.c", "-fno-optimize-sibling-calls")]
    env = {"HWPROF_EVENTS": "syscalls"}
    report = support.profile(command, "use_*", tmp_path, env=env, prefix=with_tracefs()).report()
    (event,) = (event for event in report["events"] if event["name"] == "syscalls")
    if event["status"] != "ok":
        assert event["reason"] and all("syscalls" not in f["counters"] for f in report["functions"])
        support.machine_lacks("a tracepoint that counts system calls")
    calls = straced(command, tmp_path / "bare")
    for name in "use_plain", "use_sockets", "use_vectors", "use_failures":
        expected = sum(name in stack for _, _, stack in calls)
        assert support.function(report, name)["counters"]["syscalls"]["total"] == expected, name


@pytest.mark.slow
def test_sqlite_agrees_with_strace(tmp_path):
    sql = "pragma cache_size = 5; create table t(a);" + "insert into t select zeroblob(30000);" * 20
    command = [support.need("sqlite3"), "data", sql + "select sum(length(hex(a))) from t;"]
    expected = expected_of(straced(command, tmp_path / "bare"), "sqlite3_step")
    env = {"HWPROF_EVENTS": ",".join(EVENTS)}
    report = support.profile(command, "sqlite3_step", tmp_path, env=env).report()
    assert counted_in(report, "sqlite3_step") == expected and min(expected.values()) > 20
