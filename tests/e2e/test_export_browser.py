"""The HTML page, the SVG and the trace, in Chromium."""

from collections import Counter

import pytest

import exports
import support
import synthetic
from exports import NAMES, choose_event, table, width

pytestmark = pytest.mark.slow

# The Performance panel's own parser. It gives each thread's calls as a tree.
READ_TRACE = """
const [text] = arguments;
return import("./models/trace/trace.js").then(async (Trace) => {
  const model = Trace.TraceModel.Model.createWithAllHandlers();
  await model.parse(JSON.parse(text).traceEvents);
  const parsed = model.parsedTrace();
  const path = (node) => (node.parent ? path(node.parent) + ";" : "") + node.entry.name;
  return Trace.Handlers.Threads.threadsInTrace(parsed.data || parsed).flatMap((thread) =>
    thread.entries.filter((entry) => entry.cat === "call" && thread.entryToNode.has(entry))
      .map((entry) => [thread.name, path(thread.entryToNode.get(entry)), entry.args]));
});
"""


@pytest.fixture
def shop(page):
    page.open(exports.export(exports.shop(), "a.html"))
    return page


def test_a_function_says_for_how_long_it_was_measured(page):
    recording = synthetic.Recording()
    recording.thread().call("late", 500, times=3)
    recording.interval("late", 75_000_000)
    page.open(exports.export(exports.saved(recording), "a.html"))
    assert page.texts("#functions .tag") == ["for 25.0 ms"]


def test_the_table_starts_by_time_and_sorts_either_way(shop):
    totals = exports.figures(exports.shop(), "time-ns", "total")
    assert shop.texts(NAMES) == sorted(totals, key=totals.get, reverse=True)
    shop.one("#functions th", "function").click()
    assert shop.texts(NAMES) == sorted(totals)
    shop.one("#functions th", "function").click()
    assert shop.texts(NAMES) == sorted(totals, reverse=True)
    shop.one("#functions th", "calls").click()
    assert [row["calls"] for row in table(shop, "#functions")][:5] == ["100"] * 3 + ["10", "4"]


def test_a_figure_that_does_not_exist_is_a_dash_and_sorts_last(shop):
    for _ in range(2):
        shop.one("#functions th", "p50").click()
        last = table(shop, "#functions")[-1]
        assert (last["function"], last["p50"]) == ("idle", "–")


def test_every_view_follows_the_event(shop):
    choose_event(shop, "page-faults")
    faults = exports.figures(exports.shop(), "page-faults", "total")["stock"]
    first = table(shop, "#functions")[0]
    assert (first["function"], first["total"], first["p50"]) == ("stock", str(faults), "64")
    assert width(shop, "stock") > 0.9
    shop.one(NAMES, "stock").click()
    assert "page-faults per call" in shop.texts("#detail h3")
    shop.one("#table-all").click()
    assert table(shop, "#functions")[0]["page-faults"] == str(faults)


def test_search_narrows_the_tables_and_marks_the_flame_graph(shop):
    choose_event(shop, "calls")
    shop.actions().send_keys("/STOR").perform()
    assert shop.texts(NAMES) == shop.texts(".frame.match") == ["store"]
    assert {row["function"] for row in table(shop, "#slowest")} == {"store"}
    assert "matched 101 (32.0%)" in shop.text("#flame-status")
    shop.actions().send_keys("\ue00c", "/^s.*e$/").perform()  # Escape first
    assert sorted(shop.texts(NAMES)) == ["serve", "store"]
    assert "matched 301 " in shop.text("#flame-status")


def test_a_click_zooms_and_the_zoom_outlasts_a_change_of_event(shop):
    choose_event(shop, "calls")
    assert width(shop, "store") == pytest.approx(101 / 316, abs=0.005)
    shop.one(".frame", "store").click()
    assert width(shop, "store") == 1 and "parse" not in shop.texts(".frame")
    assert shop.text("#detail h2") == "store"
    choose_event(shop, "time-ns")
    assert shop.texts(".frame") == ["all", "serve", "store", "flush"]
    shop.one("#flame-reset").click()
    assert width(shop, "store") < 1 and "idle" in shop.texts(".frame")


def test_bottom_up_puts_callers_below_a_functions_own_cost(shop):
    choose_event(shop, "calls")
    shop.one("#flame-up").click()
    assert width(shop, "serve") == pytest.approx(100 / 316, abs=0.005)
    shop.one(".frame", "parse").click()
    assert shop.texts(".frame") == ["all", "parse", "serve"]


def test_the_histogram_holds_every_ended_call(shop):
    shop.one(NAMES, "store").click()
    bars = shop.all("#detail .bar")
    assert 1 < len(bars) <= 66
    shop.actions().move_to_element(bars[-1]).perform()
    assert shop.texts("#tooltip dd") == ["1 (1.0%)", "100.0%"]


def test_a_slow_call_is_found_in_the_timeline(shop):
    assert shop.text("#timeline-status").startswith("316 calls on 3 threads")
    shop.one("#slowest td:first-child", "flush").click()
    assert shop.text("#detail h2") == "flush"
    canvas = shop.one("#timeline-canvas")
    third_row = 24 + 3 + 2 * 17 + 8 - canvas.rect["height"] // 2
    shop.actions().move_to_element_with_offset(canvas, 0, third_row).perform()
    assert shop.text("#tooltip strong") == "flush"
    assert "↑ store" in shop.texts("#tooltip dt")


def test_the_timeline_zooms_and_moves(shop):
    whole = shop.text("#timeline-status")
    shop.one("#timeline-in").click()
    zoomed = shop.text("#timeline-status")
    shop.actions().drag_and_drop_by_offset(shop.one("#timeline-canvas"), -100, 0).perform()
    assert len({whole, zoomed, shop.text("#timeline-status")}) == 3
    shop.actions().send_keys("sss").perform()
    assert shop.text("#timeline-status") == whole


def test_the_address_keeps_the_view(page):
    page.open(exports.export(exports.shop(), "a.html"), "#event=calls&search=st&function=stock")
    assert page.texts(NAMES) == ["store", "stock"] and page.text("#detail h2") == "stock"
    page.one(NAMES, "store").click()
    assert page.driver.current_url.endswith("#event=calls&search=st&function=store")


def test_an_event_that_was_not_counted_is_explained_and_not_offered(page, tmp_path):
    program = support.build("export/shop.c")
    run = support.profile([program], "serve", tmp_path, prefix=support.confine("perf-denied"))
    page.open(exports.export(run, "a.html"))
    assert "cycles" in page.text("#alert") and "cycles" in page.text("#notes")
    assert "cycles" not in page.texts("#events button")


def test_estimates_and_lower_bounds_are_marked(page):
    recording = synthetic.Recording(["cycles", "instructions"])
    thread = recording.thread()
    thread.call("whole", 3000, 1000, 2500, times=2)
    thread.call("partly", 2000, 700, 900, partial=[1])
    thread.call("partly", 2000, 100, 900)
    thread.call("sampled", 100, 10, 10, times=5, weight=3)
    thread.pass_over("sampled", 10)
    page.open(exports.export(exports.saved(recording), "a.html"), "#columns=all")
    assert [(row["function"], row["cycles"], row["IPC"]) for row in table(page, "#functions")] == [
        ("whole", "2.00k", "2.5"),
        ("partly", "≥ 800", "–"),
        ("sampled", "≈ 150", "1"),
    ]


def test_bounds_and_the_probes_noise_are_marked_in_every_view(page):
    recording = synthetic.Recording(["allocs"])
    recording.events["time-ns"].probe_noise = 10
    allocs = recording.events["allocs"]
    allocs.flags, allocs.reason = synthetic.INCOMPLETE, recording.text("an allocator is unseen")
    thread = recording.thread()
    thread.call("caller", 9000, 0)
    thread.call("caller/lacking", 20, 0, times=200)
    thread.cell("lacking").unmeasured = 5
    page.open(exports.export(exports.saved(recording), "a.html"))
    assert [(row["total"], row["self"], row["mean"]) for row in table(page, "#functions")] == [
        ("≈ 9.00 µs", "≤ ≈ 5.00 µs", "≈ 9.00 µs"),
        ("≥ 4.00 µs", "≥ 4.00 µs", "20 ns"),
    ]
    assert page.texts("#flame .frame") == ["all", "caller", "≥ lacking"]
    page.one(NAMES, "caller").click()
    assert "± 2.00 µs in total" in page.text("#detail")
    choose_event(page, "allocs")
    assert {(row["total"], row["p99"]) for row in table(page, "#functions")} == {("≥ 0", "≥ 0")}
    assert "≥ 0 in all" in page.text("#flame-status")
    assert "An allocator is unseen" in page.text("#notes")


def test_inlined_shared_and_uncalled_functions_are_marked(page):
    run = exports.record([support.build("bounds/caveats.c")], "step,hidden,often,plain,unused")
    page.open(exports.export(run, "a.html"))
    calls = sorted(row["calls"] for row in table(page, "#functions"))
    assert calls == ["40", "inlined≥ 40", "shared≤ 41"]
    page.one(NAMES, "step").click()
    assert "≥ 40 calls" in page.text("#detail")
    assert "2 functions inlined or shared · 2 functions with no call seen" in page.text("#alert")
    assert "unusedNever called" in page.text("#notes") and "(≥ 0 calls)" in page.text("#notes")


def test_a_run_with_no_call_still_has_a_page(page):
    run = exports.record([support.build("export/fibers.c")], "no_such_function")
    page.open(exports.export(run, "a.html"))
    assert "No measured function was called" in page.text("#alert")
    assert "no_such_function" in page.text("#notes")


def test_hostile_names_stay_text(page):
    page.open(exports.export(exports.hostile(), "a.html"))
    frame = page.all(".frame")[-1]
    page.actions().click(frame).move_by_offset(1, 0).perform()
    assert page.text("#detail h2") == page.text("#tooltip strong") == exports.MARKUP_NAME
    assert exports.MARKUP_THREAD in page.text("#slowest")
    assert page.all("img, b") == [] and page.driver.title == "shop · hwprof"


def test_ten_thousand_functions_make_a_small_document_that_finds_each(page):
    page.open(exports.export(exports.many(10000), "a.html"))
    assert page.text("#table-status").startswith("10,000 functions")
    assert page.driver.execute_script("return document.querySelectorAll('*').length") < 6000
    page.one("#search").send_keys("work_0_98")
    assert page.texts(NAMES) == ["work_0_98"]
    for _ in range(6):
        if "work_0_98" not in page.texts(".frame"):
            page.all(".frame.match")[-1].click()
    assert page.texts(".frame.match") == ["work_0_98"]


def test_frames_that_are_all_narrow_can_be_zoomed_to(page):
    recording = synthetic.Recording(size=32 << 20)
    thread = recording.thread()
    for number in range(1000):
        thread.call(f"f{number:03}", 100)
    page.open(exports.export(exports.saved(recording), "a.html"), "#search=f777")
    assert page.text(".frame.match") == "100 frames"
    page.one(".frame.match").click()
    page.one(".frame.match").click()
    assert page.texts(".frame") == ["all", "f777"]


def test_the_svg_zooms_and_searches(page):
    page.open(exports.export(exports.shop(), "a.svg", "-e", "calls"))
    page.one("#search").click()
    page.driver.switch_to.alert.send_keys("store")
    page.driver.switch_to.alert.accept()
    assert page.texts(".match text") == ["store"] and page.text("#status") == "Matched 32.0%"
    page.one(".match rect").click()
    assert page.texts(".frame:not(.gone) text") == ["all", "serve", "store", "flush"]
    assert float(page.one(".match").get_dom_attribute("width")[:-1]) == pytest.approx(100)


def read_trace(chromium, run):
    chromium.driver.get("devtools://devtools/bundled/devtools_app.html")
    return chromium.driver.execute_script(READ_TRACE, exports.export(run, "a.json").read_text())


def test_devtools_reads_calls_on_threads_with_their_counters(chromium):
    run = exports.shop()
    calls = read_trace(chromium, run)
    paths = Counter((thread, path) for thread, path, _ in calls)
    assert paths["shop", "serve;parse"] == paths["shop", "serve;store"] == 100
    assert paths["shop", "serve;store;flush"] == paths["shop", "descend;descend;descend"] == 1
    faults = [args["page-faults"] for thread, _, args in calls if thread == "stocker"]
    assert len(faults) == 10
    assert sum(faults) == exports.figures(run, "page-faults", "total")["stock"]
