"""--arg, `hwprof slowest` and `report --by`."""

import csv
import json
import platform
import random
import signal
import struct
import time
from contextlib import contextmanager
from datetime import datetime

import argument_cases as cases
import attach_support
import exports
import go_support
import live_support
import pytest
import support
from live_support import refusal

HOSTILE = "=1+\x1b]0;x\x07\r\u202e</script><img src=x onerror=document.title='ran'>\",\\"
NO_DWARF = ("-g0",)


def slowest(function, *arguments):
    done = support.hwprof("slowest", function, "--format", "json", *arguments, check=True)
    return json.loads(done.stdout)


def texts(*arguments):
    return [call["args"]["text"] for call in slowest("query", *arguments)["calls"]]


def calls_by(spec, *arguments):
    rows = support.report("--by", spec, *arguments)["functions"]
    return {row["value"]: row["calls"] for row in rows}


def tree_of(call):
    return {each["name"]: (each["calls"], tree_of(each)) for each in call["callees"]}


def check_values(program, expected, directory):
    env = {"HWPROF_ARGS": cases.variable(expected)}
    support.profile_unharmed([program], None, directory, env=env)
    cases.check(expected, slowest("*", "-n", 20, directory))


def server():
    return support.build("arguments/server.c")


def profile_unusual(args, directory):
    program = support.build("arguments/unusual.c", support.PROGRAMS / "arguments/assembly.S")
    return support.profile([program], None, directory, env={"HWPROF_ARGS": args})


def serve(directory, lines, args="query:text", funcs="parse,step,nap", **settings):
    env = {f"HWPROF_{name}": value for name, value in (settings | {"ARGS": args}).items()}
    run = support.profile([server()], funcs, directory, env=env, input="\n".join(lines) + "\n")
    assert (run.returncode, run.stdout) == (0, "ok\n" * (len(lines) + 1)), run.stderr
    return run


@contextmanager
def running(directory, args="query:text"):
    command = [*support.preload("parse,step,nap", {"HWPROF_ARGS": args}), server()]
    with attach_support.line_host(command, directory) as host:
        yield host


# ---- Values ----


@pytest.mark.parametrize(
    "source, compiler, flags, expected",
    [
        ("kinds.c", "gcc", (), cases.C),
        ("kinds.c", "gcc", ("-O0",), cases.C),
        ("kinds.c", "clang-19", (), cases.C),
        ("kinds.c", "gcc", NO_DWARF, cases.C_WITHOUT_DWARF),
        ("kinds.cc", "g++", (), cases.CXX),
        ("kinds.cc", "clang++-19", ("-std=c++17", "-fstandalone-debug"), cases.CXX),
        ("kinds.cc", "g++", NO_DWARF, cases.CXX_WITHOUT_DWARF),
        ("kinds.rs", "rustc", (), cases.RUST),
        ("kinds.rs", "rustc", ("-Cstrip=debuginfo",), cases.RUST_WITHOUT_DWARF),
    ],
    ids=lambda value: "" if isinstance(value, dict) else "".join(value),
)
def test_values_are_those_that_were_passed(source, compiler, flags, expected, tmp_path):
    program = support.build(f"arguments/{source}", *flags, compiler=compiler)
    check_values(program, expected, tmp_path)


@pytest.mark.slow
def test_values_of_a_current_rust(tmp_path):
    program = support.build("arguments/kinds.rs", compiler=support.current_rust())
    check_values(program, cases.RUST, tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="AArch64 refuses such a result")
def test_a_result_in_memory_is_found_though_its_address_is_not_returned(tmp_path):
    program = support.build("arguments/kinds.rs", compiler=support.current_rust())
    check_values(program, cases.RUST_RESULT_IN_MEMORY, tmp_path)


def test_what_the_caller_has_not_passed_is_refused(tmp_path):
    program = support.build("arguments/unread.c", compiler="clang-19")
    args = "half:pair.first,pair.second;overwrites:value,other;copies:value,other"
    support.profile([program], None, tmp_path, env={"HWPROF_ARGS": args})
    listing = slowest("half,overwrites,copies", tmp_path)
    assert {call["function"]: call["args"] for call in listing["calls"]} == {
        "half": {"pair.first": "7"},
        "overwrites": {"other": "7"},
        "copies": {"other": "7"},
    }
    assert len(listing["warnings"]) == 3


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compilers agree on AArch64")
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_what_follows_an_int128_that_finds_one_register_is_right_or_refused(
    compiler, level, tmp_path
):
    program = support.build("arguments/spilled.c", level, compiler=compiler)
    support.profile([program], None, tmp_path, env={"HWPROF_ARGS": "spill:e,after,last"})
    listing = slowest("spill", tmp_path)
    kept = listing["calls"][0]["args"]
    assert {"e": "5"}.items() <= kept.items() <= {"e": "5", "after": "7", "last": "8"}.items()
    for name in {"after", "last"} - kept.keys():
        assert f"cannot tell where '{name}' is passed" in " ".join(listing["warnings"])


def record_go(program, expected, directory, *options):
    command = ["record", "--no-report", "--arg", cases.variable(expected), "-o", f"{directory}/"]
    return support.hwprof(*command, "--", program, *options, check=True)


@go_support.ONLY_WHERE_MEASURED
@pytest.mark.parametrize(
    "go, flags, expected",
    [
        ("debian", (), cases.GO),
        ("debian", ("-ldflags=-s -w",), cases.GO_WITHOUT_DWARF),
        pytest.param("current", (), cases.GO, marks=pytest.mark.slow),
    ],
    ids=["debian", "stripped", "current"],
)
def test_values_of_go(go, flags, expected, tmp_path):
    program = go_support.build("arguments/kinds.go", *flags, go=go)
    assert record_go(program, expected, tmp_path).stdout == support.run([program]).stdout
    cases.check(expected, slowest("*", tmp_path))


@go_support.ONLY_WHERE_MEASURED
@pytest.mark.parametrize(
    "go", ["debian", *(pytest.param(go, marks=pytest.mark.slow) for go in ("oldest", "current"))]
)
def test_a_parameter_that_go_leaves_out_of_dwarf_shifts_no_other(go, tmp_path):
    passed = {
        "main.weigh": {"arg1": "1.5", "count": "7"},
        "main.(*shelf).hold": {"count": "7"},
        "main.wide": {"arg5": "1.5", "arg6": "2", "count": "7"},
        "main.whole": {"arg1": "a", "arg3": "2"},
    }
    record_go(go_support.build("arguments/unlisted.go", go=go), passed, tmp_path)
    kept = {call["function"]: call["args"] for call in slowest("*", tmp_path)["calls"]}
    assert all(kept[name].items() <= values.items() for name, values in passed.items()), kept
    assert kept["main.whole"] == passed["main.whole"]
    assert go == "oldest" or kept["main.weigh"]["count"] == "7"
    assert go != "current" or kept == passed


@go_support.ONLY_WHERE_MEASURED
def test_a_goroutine_keeps_its_values_and_its_callees_across_threads(tmp_path):
    asked = {"main.handle": ["path"], "main.pause": ["length"]}
    record_go(go_support.build("arguments/kinds.go"), asked, tmp_path, "serve")
    assert calls_by("path", tmp_path) == {f"/page/{i}": 100 for i in range(3)} | {"/planted": 1}
    assert calls_by("length", tmp_path) == {"0": 301, "1000000": 300, "20000000": 1}
    for call in slowest("main.handle", tmp_path)["calls"]:
        assert tree_of(call) == {"main.pause": (2, {})} and call["has_all_callees"]


@pytest.mark.parametrize("before", [[], ["filter"]], ids=["free", "filtered"])
def test_a_string_that_is_unmapped_as_it_is_read_harms_nothing(before, tmp_path):
    serve(tmp_path, [*before, "race 30000"])
    found = calls_by("text", tmp_path)
    assert sum(found.values()) == 30000
    assert all(value == "there" or cases.ANY_BAD_POINTER.fullmatch(value) for value in found)


def test_strings_are_read_under_a_filter_that_kills_for_process_vm_readv(tmp_path):
    serve(tmp_path, ["filter", "query 0 0 confined", "query 0 0"])
    assert calls_by("text", tmp_path) == {"confined": 1, "<bad pointer 0xbad000>": 1}


def test_calls_that_never_return_keep_their_arguments_and_use_up_no_room(tmp_path):
    serve(tmp_path, ["escape 40000", "query 0 0 after"])
    assert calls_by("text", tmp_path) == {"escapes": 40000, "after": 1}


def test_nothing_of_the_program_is_kept_unless_it_is_asked_for(tmp_path):
    run = serve(tmp_path, ["query 0 1 a secret"], args=None, funcs="query")
    assert slowest("query", tmp_path)["calls"][0]["args"] == {}
    assert b"a secret" not in run.recordings[0].read_bytes()
    assert "record with --arg 'FUNCTION:text'" in refusal("report", "--by", "text", tmp_path)


# ---- Specs as people type them ----


@pytest.mark.parametrize(
    "typed",
    [
        "query:text",
        " query : text / s ; ",
        "'query:text/s'",
        "query:text\r\n",
        "query:text,ms;query:text",
        "parse:steps\nque*@server:$text",
    ],
)
def test_a_spec_may_be_typed_loosely(typed, tmp_path):
    run = serve(tmp_path, ["query 0 0 hello"], args=typed)
    assert texts(tmp_path) == ["hello"] and run.report()["warnings"] == []


@pytest.mark.parametrize(
    "typed, advice",
    [
        ("query", "one colon and the argument"),
        ("Store::put", "one colon and the argument"),
        ("query:text:string", "a format after a slash"),
        ("query:text,parse:steps", "a semicolon between"),
        ("query:arg0", "positions count from 1"),
        ("query:text/str", "there are /i"),
        ("query:text/s999", "1 to 256 bytes"),
        ("query:c-", "put it in quotes"),
        ("query:text ms", "by a comma"),
    ],
)
def test_a_spec_that_makes_no_sense_is_refused_with_advice(typed, advice, tmp_path):
    assert advice in refusal("record", "--arg", typed, "--", "true", cwd=tmp_path)


@pytest.mark.parametrize(
    "spec, advice",
    [
        ("query:sql", "it has text, ms, steps"),
        ("query:arg4", "it has text, ms, steps"),
        ("query:retval", "it returns nothing"),
        ("query:ms/f", "it is no float"),
        ("query:ms/s", "is no string"),
        ("query:text->size", "is no struct"),
    ],
)
def test_a_value_that_cannot_be_kept_is_explained_and_the_rest_are_kept(spec, advice, tmp_path):
    run = serve(tmp_path, ["query 0 3 hello"], args=f"{spec};query:steps")
    assert advice in run.stderr and advice in run.report()["warnings"][0]
    assert slowest("query", tmp_path)["calls"][0]["args"] == {"steps": "3"}


def test_a_function_that_only_shares_the_name_is_complained_of_once_it_is_called(tmp_path):
    program = support.build("arguments/kinds.cc", *NO_DWARF, compiler="g++")
    run = support.profile([program], None, tmp_path, env={"HWPROF_ARGS": "get:key"})
    (warning,) = run.report()["warnings"]
    assert "Table::get" in warning and "no debug information" in warning


def test_a_name_in_an_assembly_function_gets_no_advice_on_debug_information(tmp_path):
    run = profile_unusual("in_assembly:key,arg1->size,arg1", tmp_path)
    assert "written in assembly" in run.stderr and "debug package" not in run.stderr
    assert slowest("in_assembly", tmp_path)["calls"][0]["args"] == {"arg1": "7"}


# ---- slowest ----


def test_a_slow_call_has_its_time_of_day_its_thread_its_counters_and_its_callees(tmp_path):
    began = time.time()
    run = serve(tmp_path, ["query 0 2 quick", "query 50 7 planted"], EVENTS="context-switches")
    calls = slowest("query", tmp_path)["calls"]
    times = [call["counters"]["time-ns"] for call in calls]
    assert times == sorted(times, reverse=True)
    quick, planted = sorted(calls, key=lambda call: call["start"])
    assert (quick["args"], planted["args"]) == ({"text": "quick"}, {"text": "planted"})
    start = datetime.fromisoformat(planted["start"].replace("Z", "+00:00")).timestamp()
    assert began - 0.1 < start < time.time()
    assert planted["pid"] == planted["tid"] == int(run.recordings[0].suffixes[0][1:])
    assert planted["counters"]["context-switches"] >= 1
    assert tree_of(quick) == {"parse": (1, {"step": (2, {})})}
    assert tree_of(planted) == {"parse": (1, {"step": (7, {})}), "nap": (1, {})}
    (nap,) = [each for each in planted["callees"] if each["name"] == "nap"]
    assert 49e6 < nap["counters"]["time-ns"] <= planted["counters"]["time-ns"]
    printed = support.hwprof("slowest", "query", tmp_path, check=True).stdout
    assert 'text = "planted"' in printed and "7 calls    step" in printed


@pytest.mark.parametrize("ring", ["64K", "64M"])
def test_a_slow_call_outlives_the_ring_also_when_its_own_callees_overran_it(ring, tmp_path):
    serve(tmp_path, ["query 1 5 first", "query 0 200000 long", "keys 200000 1"], RING=ring,
          funcs="parse,step,nap,by_key")
    saved = tmp_path / "saved.hwp"
    support.hwprof("save", tmp_path, "-o", saved, check=True)
    for source in saved, *tmp_path.glob("hwprof.*"):
        calls = {call["args"]["text"]: call for call in slowest("query", source)["calls"]}
        assert tree_of(calls["first"]) == {"parse": (1, {"step": (5, {})}), "nap": (1, {})}
        assert tree_of(calls["long"]) == {"parse": (1, {"step": (200000, {})})}
        assert calls["long"]["has_all_callees"]


def test_without_a_ring_callees_are_marked_as_unknown(tmp_path):
    serve(tmp_path, ["query 0 5000 one"], RING="0")
    (call,) = slowest("query", tmp_path)["calls"]
    assert call["args"] == {"text": "one"} and not call["has_all_callees"]


def test_a_call_that_is_not_of_go_shows_no_event_of_goroutines(tmp_path):
    serve(tmp_path, ["query 0 3 one"], EVENTS="cpu-time-ns,go-gc-assist-ns")
    shown = support.hwprof("slowest", "query", tmp_path, check=True).stdout
    (counters,) = (line for line in shown.splitlines() if "cpu-time-ns" in line)
    assert "go-gc-assist-ns" not in counters


def test_a_rest_of_at_most_nothing_is_not_shown_as_negative(tmp_path):
    (recording,) = serve(tmp_path, ["query 0 777 one", "query 0 3 two"]).recordings
    data = bytearray(recording.read_bytes())
    # Of a hwp_callee: parent, missing and calls. It now lacks some time, and has all of its call's.
    at = data.index(struct.pack("<HHQ", 0, 0, 777))
    struct.pack_into("<HHQQ", data, at, 0, 1, 777, 1 << 40)
    recording.write_bytes(data)
    words = " ".join(support.hwprof("slowest", "parse", recording, check=True).stdout.split())
    assert " 0 ns 0% (itself" in words and "<0" not in words


def test_a_window_has_its_own_slowest_calls_and_the_run_keeps_its(tmp_path):
    with running(tmp_path) as host:
        for _ in range(25):
            host.ask("query 5 0 before")
        with attach_support.recorder(tmp_path, host.pid, "-o", "window/") as window:
            for _ in range(3):
                host.ask("query 0 0 inside")
            report = window.finish(signal.SIGINT)
        assert support.function(report, "query")["calls"] == 3
        assert texts(tmp_path / "window") == ["inside"] * 3
        assert calls_by("text", tmp_path / "window") == {"inside": 3}
        assert texts("-n", 20, host.pid).count("before") >= 17
        assert calls_by("text", host.pid) == {"before": 25, "inside": 3}
        host.hwprof("reset", host.pid)
        host.ask("query 0 0 after")
        assert texts(host.pid) == ["after"] and calls_by("text", host.pid) == {"after": 1}


def test_arguments_can_be_added_to_a_running_process_and_taken_away(tmp_path):
    with attach_support.line_host([server()], tmp_path) as host:
        host.attach("query")
        host.ask("query 0 0 plain")
        host.hwprof("attach", host.pid, "--arg", "query:text", "--arg", "by_key:key")
        host.ask("query 0 0 kept")
        host.ask("query 0 0")
        host.ask("keys 3000 3")
        host.detach("query")
        host.attach("query")
        host.ask("query 0 0 private")
        assert host.calls("query") == 4
        assert calls_by("text", host.pid) == {"kept": 1, "<bad pointer 0xbad000>": 1}
        assert calls_by("key", host.pid) == {"-1": 1000, "0": 1000, "1": 1000}
        host.detach()
        assert host.ask("query 0 0 bare") == "ok"
        assert attach_support.changed_files(host.pid) == set()


DETAILS = support.ROOT / "tests/fixtures/format-2/details.hwp"


def test_a_recording_of_format_2_has_its_values_callees_and_waits():
    assert calls_by("text", DETAILS) == {"text 0": 9, "text 1": 8, "text 2": 8}
    call = slowest("query", DETAILS)["calls"][0]
    assert call["args"] == {"text": "text 0"}
    assert tree_of(call) == {"nap": (1, {}), "parse": (1, {"step": (2, {})})}
    assert [wait["kind"] for wait in call["waits"]] == ["sleep"]


def test_damaged_details_get_one_line_or_an_answer(tmp_path):
    whole, damaged = DETAILS.read_bytes(), tmp_path / "damaged"
    filled = [offset for offset in range(whole.index(b"text 0"), len(whole)) if whole[offset]]
    commands = [["slowest", "query"], ["slowest", "*", "--format", "json"]]
    commands += [["report", "--by", "text"], ["explain", "query"]]
    draw, statuses = random.Random(1), set()
    for command in commands * 6:
        content = bytearray(whole)
        for offset in draw.sample(filled, draw.choice([1, 6, 40])):
            content[offset] = draw.choice([0, 1, 0x7F, 0xFF])
        damaged.write_bytes(content)
        done = support.hwprof(*command, damaged)
        assert done.returncode == 0 or (done.returncode, done.stderr.count("\n")) == (2, 1)
        statuses.add(done.returncode)
    assert statuses == {0, 2}


def test_a_recording_of_format_1_has_its_slowest_calls():
    calls = slowest("*", support.ROOT / "tests/fixtures/format-1/counted.hwp")["calls"]
    assert len(calls) == 10 and calls[0]["counters"]["time-ns"] == pytest.approx(1.24e9, 0.01)
    assert not any(call["args"] or call["callees"] or call["has_all_callees"] for call in calls)


# ---- report --by ----


@pytest.mark.parametrize("settings", [{}, {"PROBE": "c"}, {"EVENTS": "page-faults"}], ids=str)
def test_rows_by_value_add_up_to_the_function(settings, tmp_path):
    run = serve(tmp_path, ["threads 30000 3"], "by_key:key", **settings)
    rows = run.report("--by", "key")["functions"]
    assert {row["value"]: row["calls"] for row in rows} == {"-1": 40000, "0": 40000, "1": 40000}
    whole = live_support.total(support.function(run.report(), "by_key"), "time-ns")
    assert sum(live_support.total(row, "time-ns") for row in rows) == pytest.approx(whole, abs=20)


def test_the_key_says_why_the_rows_of_a_recursive_function_are_bounds(tmp_path):
    profile_unusual("descend:depth", tmp_path)
    shown = support.hwprof("report", "--by", "depth", "--format", "table", tmp_path, check=True)
    assert "or count recursive calls twice" in " ".join(shown.stdout.split())


def test_many_values_are_folded_and_no_call_is_lost(tmp_path):
    run = serve(tmp_path, ["keys 100000 50000"], "by_key:key", RING="0")
    for options, rows in ([], 50), (["-n", 5], 5), (["-n", 0], 128):
        found = calls_by("key", *options, tmp_path)
        assert found.pop("<other values>") == 100000 - 2 * rows
        assert list(found.values()) == [2] * rows
    assert run.recordings[0].stat().st_size < 2 << 20
    assert "the recording has key" in refusal("report", "--by", "arg2", tmp_path)


# ---- Values stay text ----


def test_a_value_cannot_drive_a_terminal_or_a_spreadsheet(tmp_path):
    run = serve(tmp_path, [f"query 0 0 {HOSTILE}"])
    assert texts(tmp_path) == [HOSTILE] and calls_by("text", tmp_path) == {HOSTILE: 1}
    styles = [("report", "--by", "text", "--format", s) for s in ("stat", "table", "tree", "csv")]
    for words in ("slowest", "query"), *styles:
        shown = support.hwprof(*words, tmp_path, text=False, check=True).stdout.decode()
        assert "\\x1b]0;x\\x07" in shown and not set(shown) & set("\x1b\x07\r\u202e"), words
    (row,) = csv.DictReader(shown.splitlines())
    assert row["value"].startswith("'=1+") and row["value"].endswith('>",\\')
    page = exports.exported(run, "a.html")
    assert "onerror=document.title" in page and "<img src=x" not in page


def test_serve_leaves_values_out_unless_told_otherwise(tmp_path):
    with running(tmp_path) as host:
        host.ask("query 0 0 a-secret")
        with live_support.server(host.pid) as exporter:
            assert b"query" in exporter.get("/")
            assert not any(b"a-secret" in exporter.get(path) for path in ("/", "/metrics"))
        with live_support.server("--show-args", host.pid) as exporter:
            assert b"a-secret" in exporter.get("/") and b"a-secret" not in exporter.get("/metrics")


@pytest.mark.slow
def test_the_page_shows_a_slow_calls_arguments_callees_and_waits(page, tmp_path):
    run = serve(tmp_path, [f"query 20 7 {HOSTILE}"], EVENTS="waits")
    page.open(exports.export(run, "a.html"))
    assert any(cell.startswith("text = =1+") for cell in page.texts("#slowest td"))
    page.one("#slowest td:first-child", "query").click()
    assert page.texts("#call-arguments pre") == [HOSTILE]
    callees = dict(zip(page.texts("#call-callees dt"), page.texts("#call-callees dd")))
    assert sorted(callees) == ["nap", "parse", "step"] and callees["step"].startswith("7 calls")
    assert any("in a sleep" in text for text in page.texts("#call-waits summary"))
    assert page.driver.title != "ran" and not page.all("img") and not page.errors()
