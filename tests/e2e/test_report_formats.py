"""How `hwprof report` lays its figures out, and the options that narrow it."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import termios
from contextlib import suppress

import pytest

import support
from synthetic import Recording

EVENTS = ["context-switches", "cycles", "cache-misses", "branch-misses", "instructions"]
TEMPLATE = "std::map<std::basic_string<char, std::char_traits<char> >, long>::insert(int)"


@pytest.fixture(name="store")
def store_recording(tmp_path):
    recording = Recording(EVENTS)
    recording.function("put", "Store::put(int)", "_ZN5Store3putEi")
    recording.function("insert", TEMPLATE)
    main, worker = recording.thread("main", 4001), recording.thread("worker", 4002)
    main.call("put", 9000, 1, 900, 7, 5, 1800, times=10)
    main.call("put/insert", 4000, 0, 100, 6, 1, 100, times=20)
    main.call("put/insert/hash", 10, 0, 2, 0, 0, 9, times=500)
    worker.call("flush", 50000, 40, 20000, 1, 1, 5000)
    worker.call("flush/hash", 20, 0, 2, 0, 0, 9, times=100)
    return recording.save(tmp_path / "store.hwp")


def text(*arguments, **options):
    return support.hwprof("report", *arguments, check=True, **options).stdout


def names(*arguments):
    return [row["name"].split("<")[0] for row in support.report(*arguments)["functions"]]


def on_terminal(columns, *arguments, env=None):
    """For output that fits in the terminal's buffer."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    settings = {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": ""} | (env or {})
    support.hwprof(
        "report", *arguments, env=settings, capture_output=False, stdout=theirs, check=True
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while part := screen.read(4096):
            shown += part
    return shown.decode()


def test_the_fixed_lines_of_stat(tmp_path):
    recording = Recording(EVENTS)
    recording.function("sync", "BlueStore::_kv_sync_thread()", "_ZN9BlueStore15_kv_sync_threadEv")
    thread = recording.thread("bstore_kv_sync")
    thread.call("sync", 1, 13357, 1396201041, 290241, 6496508, 1233944675)
    thread.call("sync", 1, 0, 0, 0, 0, 0, times=5)
    path = recording.save(tmp_path / "a.hwp")
    shown = support.hwprof(path, env={"LC_ALL": "de_DE.UTF-8"}).stdout
    assert shown.splitlines()[:12] == [
        "Performance counter stats for 'BlueStore::_kv_sync_thread (thread 0)' (6 calls):",
        "",
        "          13,357 context-switches",
        "         2,226.2 avg context-switches",
        "   1,396,201,041 cycles",
        "   232,700,173.5 avg cycles",
        "         290,241 cache-misses",
        "        48,373.5 avg cache-misses",
        "       6,496,508 branch-misses",
        "     1,082,751.3 avg branch-misses",
        "   1,233,944,675 instructions",
        "   205,657,445.8 avg instructions",
    ]
    assert "'bstore_kv_sync', tid 101" in shown


@pytest.mark.parametrize("threads, blocks", [(10, 10), (11, 0)])
def test_the_default_is_stat_for_up_to_ten_blocks(tmp_path, threads, blocks):
    recording = Recording()
    for _ in range(threads):
        recording.thread().call("work", 10)
    assert text(recording.save(tmp_path / "a.hwp")).count("Performance counter stats") == blocks


def test_functions_that_share_a_name_are_told_apart(tmp_path):
    recording = Recording()
    recording.function("1", "put(int)", "_Z3puti")
    recording.function("2", "put(char)", "_Z3putc")
    recording.function("3", "init", module="/lib/liba.so")
    recording.function("4", "init", module="/lib/libb.so")
    thread = recording.thread()
    for key in "1234":
        thread.call(key, 100 - int(key))
    titles = re.findall(r"for '(.*) \(thread", text(recording.save(tmp_path / "a.hwp")))
    assert titles == ["put(int)", "put(char)", "init@liba.so", "init@libb.so"]


def tree_lines(*arguments):
    header, *lines = text("--format", "tree", *arguments).split("\n\n")[0].splitlines()
    start = header.index("function")
    return [(line.split()[0], line[start:].split("<")[0]) for line in lines]


def test_the_tree_shows_each_callee_under_its_caller(store):
    assert tree_lines(store) == [
        ("10", "Store::put(int)"),
        ("20", "  std::map"),
        ("500", "    hash"),
        ("1", "flush"),
        ("100", "  hash"),
    ]
    assert tree_lines(store, "--sort", "cycles")[0] == ("1", "flush")


def test_a_narrowed_tree_keeps_callers_and_callees(store):
    assert [calls for calls, _ in tree_lines(store, "--function", "*insert*")] == [
        "10",
        "20",
        "500",
    ]


def test_csv_agrees_with_json(store):
    rows = list(csv.DictReader(io.StringIO(text(store, "--format", "csv"))))
    functions = support.report(store)["functions"]
    assert [row["name"] for row in rows] == [function["name"] for function in functions]
    for row, function in zip(rows, functions):
        assert int(row["calls"]) == function["calls"]
        for event, figures in function["counters"].items():
            for key, value in figures.items():
                assert float(row[f"{event}.{key}"]) == pytest.approx(value, abs=0.001)


def test_per_thread_gives_a_row_for_each_thread(store):
    shown = text(store, "--format", "csv", "--per-thread", "--function", "hash")
    rows = csv.DictReader(io.StringIO(shown))
    assert [(row["thread_name"], row["calls"]) for row in rows] == [
        ("main", "500"),
        ("worker", "100"),
    ]
    assert "hash (thread 1, worker)" in text(store, "--format", "table", "--per-thread")


@pytest.mark.parametrize(
    "key, first",
    [
        ("time", "Store::put(int)"),
        ("self", "std::map"),
        ("calls", "hash"),
        ("name", "Store::put(int)"),
        ("p99", "flush"),
        ("CS", "flush"),
        ("cache-misses", "std::map"),
        ("cache-misses.max", "Store::put(int)"),
        ("ipc", "hash"),
    ],
)
def test_sort(store, key, first):
    assert names(store, "--sort", key)[0] == first


@pytest.mark.parametrize("thread", ["1", "4002", "worker", "w*", "nobody, worker"])
def test_a_thread_is_named_by_number_tid_or_name(store, thread):
    row = support.function(support.report(store, "--thread", thread), "hash")
    assert (row["calls"], [each["thread"] for each in row["threads"]]) == (100, [1])


def test_function_event_and_limit_narrow_the_report(store):
    assert names(store, "-f", "put", "-f", "fl*") == ["Store::put(int)", "flush"]
    assert names(store, "--function", TEMPLATE) == ["std::map"]
    assert names(store, "--function", "!put", "--limit", "2") == ["std::map", "flush"]
    row = support.report(store, "--event", "CPU-cycles, cs")["functions"][0]
    assert (row["name"], list(row["counters"])) == ("flush", ["cycles", "context-switches"])
    assert "2 more functions are not shown" in text(store, "-n", "2")


@pytest.mark.parametrize(
    "option, value, message",
    [
        ("--function", "flsh", "did you mean 'flush'"),
        ("--function", "/(/", "("),
        ("--thread", "nobody", "1 (worker, tid 4002)"),
        ("--event", "cylces", "did you mean 'cycles'"),
        ("--event", "page-faults", "record again"),
        ("--sort", "cals", "did you mean 'calls'"),
        ("--format", "tabel", "did you mean 'table'"),
        ("--fromat", "json", "did you mean '--format'"),
        ("--limit", "-1", "whole number"),
    ],
)
def test_a_bad_option_says_what_would_do(store, option, value, message):
    done = support.hwprof("report", store, option, value)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_one_function_gets_a_histogram_of_all_its_calls(tmp_path):
    recording = Recording(["context-switches"])
    thread = recording.thread()
    thread.call("work", 1000, 0, times=90)
    thread.call("work", 2_000_000, 3, times=10)
    path = recording.save(tmp_path / "a.hwp")
    assert "Histogram" not in text(path)
    bars = re.findall(r"^ *(.*?) +(\d+) +[\d.]+% (#+)$", text(path, "--function", "work"), re.M)
    assert [(calls, len(bar)) for _, calls, bar in bars] == [("90", 40), ("10", 5)]
    assert [span.split()[-1] for span, _, _ in bars] == ["us", "ms"]
    switches = support.report(path, "--histogram")["functions"][0]["counters"]["context-switches"]
    assert switches["histogram"] == [[0, 90], [3, 10]]


@pytest.mark.parametrize("style", ["table", "tree"])
@pytest.mark.parametrize("columns", [40, 60, 80, 132])
def test_tables_fit_the_terminal(store, style, columns):
    shown = on_terminal(columns, store, "--format", style, env={"NO_COLOR": "1"})
    assert max(len(line) for line in shown.splitlines()) <= columns
    assert "insert" in shown and "Store::put" in shown and "\x1b" not in shown


def test_colour_and_short_names_are_for_terminals(store):
    shown, piped = on_terminal(80, store, "--format", "table"), text(store, "--format", "table")
    assert "\x1b[" in shown and "std::map<...>::insert(int)" in shown
    assert "\x1b" not in piped and TEMPLATE in piped
    assert "\x1b" not in on_terminal(80, store, "--format", "json")


def test_a_very_deep_tree_fits_too(tmp_path):
    recording = Recording()
    thread = recording.thread()
    for depth in range(1, 201):
        thread.call("/".join(f"f{level}" for level in range(depth)), 1000 - depth)
    shown = text(recording.save(tmp_path / "a.hwp"), "--format", "tree", env={"COLUMNS": 80})
    assert max(len(line) for line in shown.splitlines()) <= 80
    assert "199: f199" in shown


def test_names_stay_text(tmp_path):
    hostile = b'=cmd|"x",\x1b]0;title\x07\n\xc2\x9b\xff\xe2\x80\xae'
    recording = Recording()
    recording.function("work", hostile, module=b"@" + hostile)
    recording.thread(b"+\x1b[2J\xff").call("work", 10)
    recording.note(0, hostile, hostile)
    path = recording.save(tmp_path / "a.hwp")
    for style in "stat", "table", "tree", "json", "csv":
        done = support.hwprof(path, "--format", style, "--per-thread", "--histogram", text=False)
        assert done.returncode == 0
        assert not re.search(
            "[\x00-\x09\x0b-\x1f\x80-\x9f\u202e]", (done.stdout + done.stderr).decode()
        )
    assert json.loads(text(path, "--format", "json"))["functions"][0]["name"] == hostile.decode(
        errors="replace"
    )
    (row,) = csv.DictReader(io.StringIO(text(path, "--format", "csv", "--per-thread")))
    assert [row[key][:2] for key in ("name", "module", "thread_name")] == ["'=", "'@", "'+"]


def test_a_full_output_is_an_error(store):
    with open("/dev/full", "w") as full:
        done = support.run(
            ["sh", "-c", 'exec "$@" 2>&1 >&0', "sh", support.HWPROF, store], stdin=full
        )
    assert done.returncode == 2 and "No space left" in done.stdout
