"""Stack samples as folded stacks, as an SVG and for the Firefox Profiler."""

import json
from collections import Counter
from xml.etree import ElementTree

import exports
import support
from live_support import refusal
from synthetic_samples import MS, Samples

ON_CPU = {
    "main;serve;parse": 100,
    "main;serve;parse;next_token": 300,
    "main;serve;walk;walk;walk": 200,
    "work;compress;deflate": 400,
}
WAITING = {"main;serve;commit;[fsync]": 200, "main;serve;parse;[run queue]": 50}
IDLE = {"work;next_job;[futex]": 2000}


def folded(run, *options, unit=MS):
    lines = exports.exported(run, "a.folded", *options).splitlines()
    return {stack: int(value) / unit for stack, value in (line.rsplit(" ", 1) for line in lines)}


def test_folded_stacks_are_on_the_cpu_unless_waits_are_asked_for():
    run = exports.sampled()
    assert folded(run) == ON_CPU
    assert folded(run, "-e", "off-cpu") == WAITING
    assert folded(run, "-e", "off-cpu-with-idle") == WAITING | IDLE


def test_functions_and_threads_narrow_the_stacks():
    run = exports.sampled()
    assert set(folded(run, "-f", "pars*")) == {"main;serve;parse", "main;serve;parse;next_token"}
    assert folded(run, "-t", "worker") == {"work;compress;deflate": 400}


def test_an_event_that_is_no_clock_takes_the_place_of_cpu_time():
    samples = Samples(event="cache-misses")
    samples.thread().events("main;scan", 30, 1000)
    run = exports.saved(samples)
    assert folded(run, unit=1) == folded(run, "-e", "cache-misses", unit=1) == {"main;scan": 30000}


def test_measured_functions_and_samples_of_one_recording_are_exported_apart():
    run = exports.measured_and_sampled()
    assert set(folded(run)) == {"burn", "nap"}
    for options in ["--samples"], ["-e", "cpu"]:
        assert any(";main;" in stack and ";burn" in stack for stack in folded(run, *options))
    calls = json.loads(exports.exported(run, "a.json"))["traceEvents"]
    assert [call["name"] for call in calls if call["ph"] == "X"] == ["burn", "nap"]


def test_what_the_samples_lack_is_refused_by_name(tmp_path):
    def refused(run, *options):
        return refusal("export", "-o", tmp_path / "a.svg", *options, *run.recordings)

    assert "only cpu, off-cpu, off-cpu-with-idle" in refused(exports.sampled(), "-e", "calls")
    assert "did you mean 'parse'" in refused(exports.sampled(), "-f", "prase")
    assert "no stack samples" in refused(exports.shop(), "--samples")
    assert "trace.json" in refused(exports.shop(), "--format", "firefox")


def test_the_svg_marks_estimates_and_inlined_frames_and_counts_lost_samples():
    graph = ElementTree.parse(exports.export(exports.sampled(), "a.svg"))
    titles = [title.text for title in graph.findall(".//{*}title")]
    assert {"all (~1.00 s, 100.00%)", "next_token (~300 ms, 30.00%, inlined)"} <= set(titles)
    assert not any("commit" in title for title in titles)
    assert any("7 more could not be kept" in (text.text or "") for text in graph.findall("{*}text"))


def firefox_stacks(profile, thread):
    """By stack, its weight. A frame is its name, "+" if it is inlined, and its line."""
    strings, frames, stacks = profile["shared"]["stringArray"], *map(
        thread.get, ["frameTable", "stackTable"]
    )
    for table in (value for value in thread.values() if isinstance(value, dict)):
        assert {len(v) for v in table.values() if isinstance(v, list)} == {table["length"]}

    def path(stack):
        frame, prefix = stacks["frame"][stack], stacks["prefix"][stack]
        name = strings[thread["funcTable"]["name"][frames["func"][frame]]]
        text = "+" * frames["inlineDepth"][frame] + f"{name}:{frames['line'][frame] or ''}"
        return text if prefix is None else f"{path(prefix)};{text}"

    weights = Counter()
    for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
        weights[path(stack)] += weight
    return weights


def test_the_firefox_profile_keeps_time_on_and_off_the_cpu_apart():
    profile = json.loads(exports.exported(exports.sampled(), "firefox.json.gz"))
    threads = {thread["name"]: firefox_stacks(profile, thread) for thread in profile["threads"]}
    assert threads == {
        "app": {
            "main:5;serve:10;parse:20": 100,
            "main:5;serve:10;parse:21;+next_token:40": 300,
            "main:5;serve:11;walk:50;walk:50;walk:51": 200,
        },
        "app (off the CPU)": {
            "main:5;serve:12;commit:60;[fsync]:": 200,
            "main:5;serve:10;parse:20;[run queue]:": 50,
        },
        "worker": {"work:70;compress:80;deflate:9": 400},
    }
    assert len({thread["tid"] for thread in profile["threads"]}) == 3


def test_a_trace_of_samples_is_a_firefox_profile_and_says_so():
    done = support.hwprof("export", "--format", "trace", *exports.sampled().recordings, check=True)
    assert "Firefox Profiler" in done.stderr and len(json.loads(done.stdout)["threads"]) == 3


def test_hostile_names_stay_text_in_every_format():
    samples = Samples()
    samples.thread(exports.MARKUP_THREAD).waiting("main;</script>\x1b\udcff]]>", "a<b", 5)
    run = exports.saved(samples)
    name = "</script>\\x1b\ufffd]]>"
    assert folded(run, "-e", "off-cpu") == {f"main;{name};[a<b]": 5}
    graph = ElementTree.parse(exports.export(run, "a.svg", "-e", "off-cpu"))
    assert name in [text.text for text in graph.findall(".//{*}text")]
    assert name in json.loads(exports.exported(run, "firefox.json"))["shared"]["stringArray"]
    assert exports.exported(run, "a.html").count("</script>") == 2
