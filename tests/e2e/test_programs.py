"""Real programs, with every function selected, do what they do bare. Their calls are counted right.

With pytest's -rP, each test prints its row of the table in docs/testing.md.
"""

import json
import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
import support

pytestmark = pytest.mark.slow

REAL = support.PROGRAMS / "real"
OF_THE_SOURCE = re.compile("is inlined (everywhere|into)|it shares its code with")  # no refusals
PYTHON_MODULES = (
    "coroutines ctypes dict exceptions fork1 gc generators json re struct thread zlib"
).split()


def verdicts(program, selector, report):
    """What `hwprof list` says of the program, and of each later module whose functions ran."""

    def listed(*arguments):
        output = support.hwprof("list", "--format", "json", *arguments, check=True).stdout
        return json.loads(output)["functions"]

    found = listed(program, selector)
    known = {Path(name).resolve() for name in {item["module"] for item in found}}
    for module in {Path(row["module"]).resolve() for row in report["functions"]} - known:
        found += listed(module)
    return found


def check_coverage(program, report, least_called, selector="*"):
    """V8 runs its builtins from a copy that no patch reaches, so the goal leaves them out."""
    matched = verdicts(program, selector, report)
    refused = [item for item in matched if not item["patchable"]]
    foreseen = {item["reason"] for item in refused}
    assert {item["name"] for item in refused} <= {item["name"] for item in report["skipped"]}
    unforeseen = [item for item in report["skipped"] if item["reason"] not in foreseen]
    assert [item for item in unforeseen if not OF_THE_SOURCE.search(item["reason"])] == []

    entry_only = [item for item in matched if item["patchable"] and item["entry_only"]]
    patched, called = len(matched) - len(refused), len(report["functions"])
    counts = (len(matched), patched - len(entry_only), len(entry_only), len(refused), called)
    cells = [Path(program).name, *(f"{n:,}" for n in counts), f"{patched / len(matched):.2%}"]
    print("|", " | ".join(cells), "|")
    for reason, count in Counter(item["reason"] for item in refused + entry_only).most_common():
        print(f"{count:8} {reason}")
    builtins = sum(item["symbol"].startswith("Builtins_") for item in refused)
    assert patched >= 0.99 * (len(matched) - builtins)
    assert called >= least_called


@contextmanager
def redis(prefix, directory):
    """Yields a function that sends a command. The server must then end cleanly."""
    server = [support.need("redis-server"), "--port", 0, "--unixsocket", "socket", "--save", ""]

    def ask(*words):
        client = [support.need("redis-cli"), "-s", "socket", *words]
        return support.run(client, cwd=directory).stdout.strip()

    directory.mkdir()
    command = [*prefix, *server, "--enable-debug-command", "local"]
    with support.background(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
        support.wait_for(lambda: process.poll() is not None or ask("ping") == "PONG", "Redis")
        yield ask
        ask("shutdown")
        assert process.wait(support.TIMEOUT_S) == 0


def work_redis(ask, directory):
    """Lua's errors are long jumps, and the save forks. Returns what must not change."""
    load = [support.need("redis-benchmark"), "-s", "socket", "-q", "-n", 2000, "-c", 20]
    support.run(load, cwd=directory, check=True)
    answers = [ask("eval", "return {pcall(error, 'thrown')}", 0), ask("eval", "error('x')", 0)]
    answers += [ask("debug", "populate", 5000), ask("bgsave")]
    support.wait_for(lambda: "rdb_bgsave_in_progress:0" in ask("info"), "the save")
    assert "rdb_last_bgsave_status:ok" in ask("info")
    return [*answers, ask("debug", "reload"), ask("dbsize"), ask("debug", "digest")]


def test_redis_is_unharmed_and_agrees_with_its_own_statistics(tmp_path):
    with redis([], tmp_path / "bare") as ask:
        expected = work_redis(ask, tmp_path / "bare")
    with redis(support.preload("*"), tmp_path / "profiled") as ask:
        assert work_redis(ask, tmp_path / "profiled") == expected
        statistics = dict(re.findall(r"cmdstat_(\w+):calls=(\d+)", ask("info", "commandstats")))
    report = support.report(tmp_path / "profiled")
    check_coverage(support.need("redis-server"), report, 500)
    for name in "set get incr lpush rpush lpop rpop sadd hset spop zadd lrange mset".split():
        assert support.function(report, f"{name}Command")["calls"] == int(statistics[name]), name


def test_python_passes_its_own_tests(tmp_path):
    command = [support.need("python3"), "-m", "test", "-v", *(f"test_{m}" for m in PYTHON_MODULES)]
    bare = support.run(command, cwd=tmp_path, timeout=600)
    done = support.profile(command, "*", tmp_path, env={"HWPROF_QUIET": 1}, timeout=900)

    def outcomes(run):
        return run.returncode, re.findall(r"^(Ran \d+ tests|OK.*|FAILED.*)", run.stdout, re.M)

    assert outcomes(done) == outcomes(bare), done.stdout[-3000:] + done.stderr[-3000:]
    assert len(outcomes(bare)[1]) >= 2 * len(PYTHON_MODULES)
    check_coverage(command[0], done.report(), 800)


def callgrind_calls(command, directory, **options):
    """Calls by function name. Callgrind takes a jump to another function's entry as a call too."""
    tool = [support.need("valgrind"), "--tool=callgrind", "--callgrind-out-file=callgrind"]
    tool += ["--compress-strings=no", "--separate-recs=1", "--demangle=no"]
    support.run([*tool, *command], cwd=directory, timeout=600, **options)
    calls = Counter()
    arcs = re.findall(r"^cfn=(.*)\ncalls=(\d+)", (directory / "callgrind").read_text(), re.M)
    for name, count in arcs:
        calls[name] += int(count)
    return calls


def test_sqlite_is_unharmed_and_agrees_with_callgrind(tmp_path):
    command = [support.need("sqlite3"), ":memory:"]
    queries = (REAL / "queries.sql").read_text()
    done = support.profile_unharmed(command, "*", tmp_path, input=queries)
    assert "\nok\n20000|" in done.stdout
    report = done.report()
    check_coverage(command[0], report, 400)

    def of_sqlite(calls):
        return {name: count for name, count in calls if name.startswith("sqlite3")}

    ours = of_sqlite((row["symbol"], row["calls"]) for row in report["functions"])
    theirs = of_sqlite(callgrind_calls(command, tmp_path, input=queries).items())
    for item in report["skipped"]:
        theirs.pop(item["name"], None)
    # It ends in a jump to its own start: a loop to hwprof, and one more call to callgrind.
    assert 0 < ours.pop("sqlite3WhereSplit") <= theirs.pop("sqlite3WhereSplit")
    assert ours == theirs
    print(f"{len(ours)} functions and {sum(ours.values()):,} calls agree with callgrind")


def test_node_is_unharmed(tmp_path):
    command = [support.need("node"), REAL / "workload.cjs"]
    done = support.profile_unharmed(command, "*", tmp_path)
    assert done.stdout.endswith("RangeError\n5\nchild\nanswer 42\n")
    check_coverage(command[0], done.report(), 3000)


def test_rustc_makes_the_same_program(tmp_path):
    command = [support.need("rustc"), "--edition=2021", "-O", REAL / "words.rs"]
    support.run(command, cwd=tmp_path, check=True)
    expected = (tmp_path / "words").read_bytes()
    (tmp_path / "words").unlink()
    done = support.profile(command, "*", tmp_path, timeout=600)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "words").read_bytes() == expected
    check_coverage(command[0], done.report(), 5000)


def test_ceph_osd_stores_every_object(tmp_path):
    said = support.ceph("bluestore", support.preload("*"), tmp_path, OBJECTS=2000)
    assert (said["writes"], said["client_writes"], said["osd_exit_status"]) == (2000, 2001, 0)
    report = support.report(tmp_path)
    check_coverage(support.need("ceph-osd"), report, 3000)
    queued = support.function(report, "BlueStore::queue_transactions")["calls"]
    assert 0 <= queued - said["transactions"] <= 1


def test_a_c_program_is_unharmed_with_all_of_libc_selected(tmp_path):
    program = support.build("real/libc_tour.c")
    done = support.profile_unharmed([program], "*@libc.so.6", tmp_path)
    assert done.stdout.endswith("from a shell\n3\nfrom a child\n4\n")
    report = done.report()
    check_coverage(program, report, 100, "*@libc.so.6")
    assert support.function(report, "regexec")["calls"] == 10000
