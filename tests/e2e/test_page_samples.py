"""Stack samples on the HTML page, in Chromium."""

import pytest

import exports
import support
import synthetic
from exports import NAMES, choose_event, table, width
from synthetic_samples import Samples

pytestmark = pytest.mark.slow


@pytest.fixture
def sampled(page):
    page.open(exports.export(exports.sampled(), "a.html"))
    return page


def part(page, title):
    """The rows of a list in the panel on the selected function."""
    box = page.one("#detail h3", title).find_element("xpath", "..")
    return [row.text.replace("\n", " ") for row in box.find_elements("css selector", "dl > div")]


def test_samples_open_on_the_functions_with_the_most_cpu_time_of_their_own(sampled):
    assert sampled.texts("#events button") == ["cpu", "off-cpu", "off-cpu-with-idle"]
    assert sampled.texts(NAMES)[:4] == ["deflate", "next_token", "walk", "parse"]
    rows = {row["function"]: row for row in table(sampled, "#functions")}
    assert (rows["parse"]["self"], rows["parse"]["total"]) == ("≈ 100 ms", "≈ 400 ms")
    assert rows["parse"]["total %"] == "40.0%± 3.0" and rows["walk"]["total"] == "≈ 200 ms"
    assert rows["serve"]["self"] == "–"  # no sample, which does not make it 0
    assert rows["next_token"]["module"] == "inlinedapp" and "commit" not in rows
    assert width(sampled, "serve") == pytest.approx(0.6, abs=0.005)
    assert sampled.text("#detail h2") == "deflate" and "7 samples lost" in sampled.text("#alert")
    assert not sampled.one("#timeline-section").is_displayed()


def test_time_that_rests_on_no_sample_has_a_margin(page):
    samples = Samples()
    samples.thread().on_cpu("main;work", 100).runnable("main;work", 0, ms=40)
    page.open(exports.export(exports.saved(samples), "a.html"), "#event=off-cpu&function=work")
    assert "off-cpu total ≈ 40.0 ms ± 40.0 ms" in part(page, "Estimates, with 95% margins")


def test_the_count_of_threads_is_a_bound_if_some_ended_unseen(page):
    samples = Samples()
    samples.thread(tid=100).on_cpu("main", 10)
    page.open(exports.export(exports.saved(samples), "a.html"))
    assert "· 1 thread" in page.text("header")
    samples.thread("ended unseen", tid=0).on_cpu("?", 10)
    page.open(exports.export(exports.saved(samples), "b.html"))
    assert "· at least 1 thread" in page.text("header")


def test_waits_are_leaves_and_idle_ones_come_on_request(sampled):
    choose_event(sampled, "off-cpu")
    assert width(sampled, "[fsync]") == pytest.approx(0.8, abs=0.005)
    assert sampled.texts(NAMES)[:2] == ["commit", "parse"]
    sampled.one(NAMES, "serve").click()
    assert part(sampled, "Waits in") == [
        "[fsync] ≈ 200 ms (80.0%)",
        "[run queue] ≈ 50.0 ms (20.0%)",
    ]
    choose_event(sampled, "off-cpu-with-idle")
    assert sampled.texts(NAMES)[0] == "next_job" and sampled.text("#detail h2") == "serve"


def test_a_sampled_function_has_hot_lines_neighbours_and_the_way_to_measure_it(sampled):
    sampled.one(NAMES, "parse").click()
    assert part(sampled, "Hot lines, by cpu") == [
        "app.c:21 (in a call) ≈ 300 ms (75.0%)",
        "app.c:20 ≈ 100 ms (25.0%)",
    ]
    assert part(sampled, "Called by") == ["serve ≈ 400 ms (100.0%)"]
    assert part(sampled, "Threads") == ["app 100 ≈ 400 ms (100.0%)"]
    assert sampled.text("#detail pre") == "hwprof record -f 'parse' -- COMMAND"
    sampled.one("#detail .link", "next_token").click()
    assert "It is inlined wherever it was seen" in sampled.text("#detail")
    sampled.one(NAMES, "walk").click()
    assert part(sampled, "Calls") == ["walk ≈ 200 ms (100.0%)"]


@pytest.mark.parametrize("small_blocks", [0, 10**6])
def test_a_function_of_the_heap_gets_no_false_advice_or_margin(small_blocks, page, tmp_path):
    source = tmp_path / f"leak{small_blocks}.c"
    source.write_text(
        "#include <stdlib.h>\nvoid *volatile kept;\nint main(void) {\n"
        f"for (int i = 0; i < {small_blocks}; i++) free(kept = malloc(8));\n"
        "kept = malloc(1 << 22); }\n"
    )
    recording = tmp_path / "heap.hwp"
    support.hwprof("record", "--heap", "-o", recording, "--", support.build(source), check=True)
    support.hwprof("export", "-o", tmp_path / "a.html", recording, check=True)
    page.open(tmp_path / "a.html", "#event=inuse_space&function=main")
    if small_blocks:
        assert "inuse_space total ≈ 4.00 MiB" in part(page, "Estimates, with 95% margins")
    else:
        assert "inuse_space total 4.00 MiB" in part(page, "Figures")
        shown = " ".join(map(page.text, ["#detail", "#table-status", "#sampled-functions"]))
        assert not [mark for mark in ("≈", "±", "stimate") if mark in shown]
    assert "No selector" not in page.text("#detail")


def test_samples_show_what_is_inside_a_measured_functions_self_time(page):
    page.open(exports.export(exports.measured_and_sampled(), "a.html"), "#function=nap")
    assert page.texts("#events .status") == ["Measured", "Sampled"]
    assert page.texts(NAMES) == ["burn", "nap"]
    assert "nanosleep]" in " ".join(part(page, "Inside its self time, off the CPU (sampled)"))
    page.one(NAMES, "burn").click()
    assert part(page, "Inside its self time, on the CPU (sampled)")
    choose_event(page, "cpu")
    assert page.text("#detail h2") == "burn" and "main" in page.texts(".frame")
    page.one("#detail .link", "Show them: it was measured").click()
    assert page.texts(NAMES) == ["burn", "nap"]


def test_the_probe_is_not_inside_a_functions_self_time(page, tmp_path):
    recording, samples = synthetic.Recording(), Samples("/bin/app", run_id=1)
    recording.thread().call("work", 10**7)
    samples.thread().on_cpu("work", 10).on_cpu("work;[hwprof]@[hwprof]", 30)
    files = recording.save(tmp_path / "calls.hwp"), samples.save(tmp_path / "samples.hwp")
    support.hwprof("export", "-o", tmp_path / "a.html", *files, check=True)
    page.open(tmp_path / "a.html")
    assert part(page, "Inside its self time, on the CPU (sampled)") == ["work ≈ 10.0 ms (100.0%)"]


def test_runtime_frames_that_lead_to_the_programs_own_are_hidden_at_first(page):
    samples = Samples()
    runtime = "_start;std::rt::lang_start;<F as core::future::Future>::poll;tokio::runtime::run"
    thread = samples.thread()
    thread.on_cpu(f"{runtime};app::serve;core::iter::fold;app::parse;alloc::vec::grow", 60)
    thread.on_cpu(f"{runtime};app::serve;app::parse", 40)
    page.open(exports.export(exports.saved(samples), "a.html"))
    assert page.texts(".frame") == ["all", "app::serve", "app::parse", "alloc::vec::grow"]
    assert width(page, "app::parse") == 1 and "are hidden" in page.text("#flame-note")
    page.one("#flame-runtime").click()
    assert len(page.texts(".frame")) == 10 and page.text("#flame-note") == ""


SHORTENED = {
    "core::ptr::drop_in_place<alloc::vec::Vec<store::table::Row>>": "drop_in_place",
    "<store::table::Table<K, V> as store::sink::Sink<u8>>::push": "Table::push",
    "store::parse::read_all::<std::io::Stdin, fn(u8) -> u8>::{{closure}}": "read_all::{{closure}}",
    "github.com/example/store/table.(*Table).push": "push",
    "example.com/store.(*WriteAheadLogSegment).rotate.func1": "rotate.func1",
    "store::Box<unsigned long, std::less<int> >::operator<<(int)": "Box::operator<<",
}


def test_a_narrow_frame_keeps_the_functions_own_name_and_is_found_by_it(page):
    samples = Samples()
    thread = samples.thread().on_cpu("wide", 43)
    for name in SHORTENED:
        thread.on_cpu(name, 12)
    page.open(exports.export(exports.saved(samples), "a.html"))
    assert set(page.texts(".frame")) == {"all", "wide", *SHORTENED.values()}
    page.one("#search").send_keys("Table::push")
    assert page.texts(".frame.match") == ["Table::push"]
