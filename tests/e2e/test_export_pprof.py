"""The pprof export, as read by `go tool pprof`."""

import re

import pytest

import exports
import support

pytestmark = pytest.mark.slow
EVERYTHING = ["-nodefraction=0", "-edgefraction=0", "-nodecount=0"]


def pprof(*arguments):
    env = {"GOTOOLCHAIN": "local", "GOPROXY": "off", "PPROF_TMPDIR": support.scratch_directory()}
    command = [support.need("go"), "tool", "pprof", *EVERYTHING, *arguments]
    return support.run(command, env=env, check=True).stdout


def top(event, *arguments):
    """By name: (flat, cumulative)."""
    unit = ["-unit=ns"] if event.endswith("-ns") else []
    text = pprof("-top", f"-sample_index={event}", *unit, *arguments)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@pytest.mark.parametrize("stacks", [None, "all", "7", "10ms"])
def test_top_agrees_with_the_json_report(stacks):
    run = exports.shop(stacks=stacks)
    path = exports.export(run, "a.pb.gz")
    rows = run.report()["functions"]
    calls = {name: flat for name, (flat, _) in top("calls", path).items() if flat}
    assert calls == {row["name"]: row["calls"] for row in rows} == exports.SHOP_CALLS
    for event in ["time-ns", *exports.EVENTS.split(",")]:
        shown = top(event, path)
        for row in rows:
            figure = row["counters"][event]
            assert shown.get(row["name"], (0, 0)) == (figure["self"], figure["total"]), event


def test_tree_shows_callers_and_callees():
    text = pprof("-tree", "-sample_index=calls", exports.export(exports.shop(), "a.pb.gz"))
    (block,) = [part for part in re.split(r"-+\+-+", text) if "| store" in part]
    assert re.findall(r"(\d+) .*\| +(\w+)", block) == [
        ("101", "serve"),
        ("100", "store"),
        ("1", "flush"),
    ]


def test_list_shows_source():
    path = exports.export(exports.shop(), "a.pb.gz")
    text = pprof("-list=^parse$", "-sample_index=calls", path)
    assert "export/shop.c" in text and "WHOLE void parse(void)" in text
    assert re.search(r"^ +100 +100 +\d+:", text, re.M)


def test_list_puts_calls_on_their_lines_when_stacks_were_taken():
    path = exports.export(exports.shop(stacks="all"), "a.pb.gz")
    text = pprof("-list=^(serve|hand_on)$", "-sample_index=calls", path)
    assert re.search(r" 100 +\d+:.*the call of parse", text)
    assert re.search(r" 101 +\d+:.*the call of store", text)
    assert "hand_on (inline)" in top("calls", path)


def test_time_is_shown_first_unless_another_event_is_asked_for():
    assert "Type: time-ns" in pprof("-top", exports.export(exports.shop(), "a.pb.gz"))
    path = exports.export(exports.shop(), "a.pb.gz", "-e", "faults")
    assert "Type: page-faults" in pprof("-top", path)


def test_an_event_that_was_not_counted_has_a_comment_and_no_samples(tmp_path):
    program = support.build("export/shop.c")
    run = support.profile([program], "serve", tmp_path, prefix=support.confine("perf-denied"))
    path = exports.export(run, "a.pb.gz")
    assert "cycles was not counted" in pprof("-comments", path)
    types = pprof("-raw", path).split("Samples:\n")[1].splitlines()[0]
    assert "context-switches/count" in types and "cycles" not in types


def test_pprof_merges_two_runs():
    paths = [exports.export(run, "a.pb.gz") for run in (exports.shop(), exports.shop(ring="0"))]
    assert top("calls", *paths)["parse"] == (200, 200)


def test_names_reach_pprof_whole():
    assert top("calls", exports.export(exports.hostile(), "a.pb.gz"))[exports.MARKUP_NAME] == (1, 1)


def sampled_top(event, *options):
    path = exports.export(exports.sampled(), "a.pb.gz")
    return top(event, "-unit=ms", *options, path)


def test_samples_open_on_cpu_time_and_have_inlined_frames():
    assert "Type: cpu" in pprof("-top", exports.export(exports.sampled(), "a.pb.gz"))
    shown = sampled_top("cpu")
    assert (shown["parse"], shown["next_token (inline)"]) == ((100, 400), (300, 300))
    assert shown["walk"] == (200, 200) and "commit" not in shown


def test_samples_have_their_waits_and_threads_as_labels():
    assert sampled_top("off-cpu", "-tagfocus=wait=fsync")["serve"] == (0, 200)
    assert "next_job" not in sampled_top("off-cpu")
    idle = sampled_top("off-cpu-with-idle", "-tagfocus=thread=worker")
    assert idle == {"next_job": (2000, 2000), "work": (0, 2000)}


def test_list_shows_the_hot_lines_of_samples(tmp_path):
    (tmp_path / "app.c").write_text("".join(f"line {n}\n" for n in range(1, 100)))
    path = exports.export(exports.sampled(), "a.pb.gz")
    text = pprof("-list=^parse$", f"-source_path={tmp_path}", path)
    assert re.search(r"100ms +100ms +20:line 20", text) and re.search(r"\. +300ms +21:", text)
