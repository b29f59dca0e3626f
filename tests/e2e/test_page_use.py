"""The HTML page as a reader uses it: links, Back, the keyboard, small windows. In Chromium."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import exports
import live_support
import support
import synthetic
import test_async
from exports import NAMES, choose_event, table
from synthetic_samples import Samples

pytestmark = pytest.mark.slow
TAB, ENTER, ESCAPE, DOWN = "\ue004", "\ue007", "\ue00c", "\ue015"

# The figures that show only in part, beside the names that stay in view.
CUT_CELLS = """
const box = document.querySelector(arguments[0]);
const edge = box.getBoundingClientRect().left + box.clientWidth;
const [name, ...cells] = box.querySelector("tbody tr").cells;
const start = name.getBoundingClientRect().right;
return cells.filter((cell) => {
  const { left, right } = cell.getBoundingClientRect();
  const isInk = getComputedStyle(cell).color !== "rgba(0, 0, 0, 0)";
  return isInk && [start, edge].some((x) => left + 1 < x && x < right - 1);
}).map((cell) => cell.textContent);
"""


@pytest.fixture
def shop(page):
    page.open(exports.export(exports.shop(), "a.html"))
    return page


def view(page):
    parts = [".frame", NAMES, "#slowest td", "#timeline-status", "#call dd", "#detail h2"]
    return [page.texts(part) for part in parts]


def test_a_copied_address_has_the_zoom_the_order_the_range_and_the_call(shop):
    at_first = view(shop)
    shop.one(".frame", "store").click()
    shop.one("#functions th", "function").click()
    shop.one("#slowest th", "start").click()
    shop.one("#slowest td:first-child", "parse").click()
    chosen = view(shop)
    assert all(now != before for now, before in zip(chosen, at_first))
    shop.open(shop.driver.current_url)
    assert view(shop) == chosen


def test_back_takes_back_one_choice_and_typing_is_one(shop):
    at_first = view(shop)
    shop.one(".frame", "store").click()
    zoomed = view(shop)
    shop.one("#search").send_keys("flu")
    shop.until(lambda: "search=flu" in shop.driver.current_url)
    for earlier in zoomed, at_first:
        shop.driver.back()
        shop.until(lambda: view(shop) == earlier)


def test_escape_leaves_one_zoom_at_a_time(shop):
    seen = []
    for name in "serve", "flush":
        seen.append(shop.texts(".frame") + shop.texts("#flame-frame strong"))
        shop.one(".frame", name).click()
    for earlier in reversed(seen):
        shop.press(ESCAPE)
        assert shop.texts(".frame") + shop.texts("#flame-frame strong") == earlier


def test_a_window_says_so_has_its_slowest_calls_and_explains_zeros(page, tmp_path):
    with live_support.host(tmp_path) as host, live_support.server(host.pid) as server:
        for _ in range(20):
            host.do("nap", 5)
        with ThreadPoolExecutor() as pool:
            opening = pool.submit(page.open, f"{server.url}/?seconds=0.5")
            while not opening.done():
                host.do("nap", 1)
            opening.result()
        assert "a window of" in page.text("#run") and "this window" in page.text("#slowest-status")
        assert page.texts("#slowest td:first-child").count("nap") == 8
        host.end()
        page.open(f"{server.url}/?seconds=0.1")
        assert "No process ran in this window" in page.text("#alert")


def test_an_empty_folder_has_no_date(page, tmp_path):
    with live_support.server(tmp_path) as server:
        page.open(f"{server.url}/")
    assert page.text("#run") == "" and "There is no recording yet" in page.text("#alert")
    assert "Why?" not in page.text("#alert")  # the notes have nothing to add


def test_native_frames_are_lower_bounds_where_only_some_stacks_were_taken(page):
    page.open(exports.export(exports.shop(stacks="10ms"), "a.html"), "#event=calls")
    assert "in calls whose native stack was not taken" in page.text("#flame-note")
    choose_event(page, "time-ns")
    assert "≥ main" in page.texts(".frame")
    page.open(exports.export(exports.shop(stacks="all"), "a.html", "-t", "stocker"))
    assert "≥" not in page.text("#flame") and "not taken" not in page.text("#flame-note")


def test_a_call_that_is_drawn_longer_than_its_time_says_why(page, tmp_path):
    """Most of the time in outer() goes into measuring its empty callees."""
    source = tmp_path / "empty.c"
    source.write_text(
        "void empty(void) {} void outer(void) { for (int i = 0; i < 20000; i++) empty(); }"
        "int main(void) { outer(); }"
    )
    run = exports.record([support.build(source, "-O0")], "outer,empty")
    page.open(exports.export(run, "a.html", "--max-calls", "10"))
    page.one("#slowest td", "outer").click()
    time = table(page, "#slowest")[0]["time-ns"]
    assert f"on the clock, and is drawn so. Its time of {time} leaves out" in page.text("#call")


def test_callers_and_a_frames_figures_can_be_copied(shop):
    def copy(box):
        shop.one(f"{box} .copyable button").click()
        return shop.driver.execute_script("return getSelection().toString()")

    shop.one("#slowest td:first-child", "flush").click()
    assert copy("#call").split() == ["flush", "store", "serve"]
    choose_event(shop, "calls")
    shop.one(".frame", "store").click()
    shop.one("#flame-frame summary").click()
    assert copy("#flame-frame").splitlines() == [
        "calls: 101 (32.0%) · self: 100 (31.6%)",
        "store",
        "serve",
    ]


def test_four_keys_reach_a_slow_call_and_w_and_s_then_zoom(shop):
    shop.press(TAB, ENTER, DOWN, ENTER)
    assert shop.all("#call") and len(shop.all("#slowest .current")) == 1
    fitted = shop.text("#timeline-status")
    shop.press("ww")
    closer = shop.text("#timeline-status")
    shop.press("s")
    assert len({fitted, closer, shop.text("#timeline-status")}) == 3


def test_arrow_keys_move_through_the_flame_graph(shop):
    choose_event(shop, "calls")
    shop.one(".frame", "all").click()
    shop.press(DOWN, DOWN, ENTER)
    assert shop.text("#flame-frame strong") == shop.text("#detail h2") == "store"
    assert len(shop.all(".frame[tabindex='0']")) == 1


@pytest.mark.parametrize("box", ["#measured-functions", "#slowest"])
def test_a_narrow_table_cuts_no_number_and_keeps_its_names(page, box):
    page.resize(700, 900)
    page.open(exports.export(exports.shop(), "a.html"))
    scroller = page.one(box)
    for left in 0, 15, 1000:
        page.driver.execute_script("arguments[0].scrollLeft = arguments[1]", scroller, left)
        page.until(lambda: page.driver.execute_script(CUT_CELLS, box) == [])
        assert page.one(f"{box} td").rect["x"] == pytest.approx(scroller.rect["x"], abs=1)


def test_a_header_of_two_rows_does_not_cover_the_selected_name(page):
    page.resize(1050, 700)
    page.open(exports.export(exports.shop(), "a.html"))
    page.driver.execute_script("scrollTo(0, 300)")
    header = page.one("header").rect
    assert header["height"] > 72
    page.until(lambda: page.one("#detail h2").rect["y"] >= header["y"] + header["height"])


def test_many_events_get_the_headers_whole_width(page):
    page.resize(1050, 700)
    page.open(exports.export(exports.shop(events="waits,cs,page-faults,allocs"), "a.html"))
    assert len({button.rect["y"] for button in page.all("#events button")}) <= 2


@pytest.mark.parametrize("width", [700, 1050])
def test_a_table_cuts_a_names_scopes_before_its_own_name(page, width):
    recording = synthetic.Recording()
    thread = recording.thread()
    for name in "applyAll", "applyEntries", "applySnapshot":
        thread.call(f"go.etcd.io/etcd/etcdserver.(*EtcdServer).{name}", 100)
    page.resize(width, 900)
    page.open(exports.export(exports.saved(recording), "a.html"))
    is_cut = "return arguments[0].scrollWidth > arguments[0].clientWidth"
    assert [page.driver.execute_script(is_cut, cell) for cell in page.all(NAMES)] == [False] * 3


def test_a_histogram_of_few_bars_reaches_the_labels_at_its_ends(page):
    recording = synthetic.Recording()
    thread = recording.thread()
    for time in 1_060_000, 1_110_000, 1_210_000:
        thread.call("steady", time)
    page.resize(700, 900)
    page.open(exports.export(exports.saved(recording), "a.html"))
    bars, plot = page.all("#detail .bar"), page.one("#detail .plot")
    assert len(bars) > 1 and bars[0].rect["x"] == pytest.approx(plot.rect["x"], abs=1)


def test_a_change_of_direction_brings_the_graphs_root_into_view(page):
    samples = Samples()
    samples.thread().on_cpu(";".join(f"level{n}" for n in range(80)), 5).on_cpu("main;hot", 95)
    page.open(exports.export(exports.saved(samples), "a.html"))
    page.driver.execute_script("arguments[0].scrollTop = 1000", page.one("#flame"))
    page.one("#flame-up").click()
    assert page.one(".frame", "all").rect["y"] == page.one("#flame").rect["y"]


def test_search_takes_flags_and_shortened_names_and_explains_a_bad_expression(page):
    name = f"Cache<std::map<{'long, ' * 20}long> >::insert(int)"
    recording = synthetic.Recording()
    thread = recording.thread()
    thread.call(name, 900)
    thread.call("other", 100)
    page.open(exports.export(exports.saved(recording), "a.html"))
    shown = page.texts(NAMES)[0]
    assert "..." in shown
    page.press("/")
    for search in shown, "/INSERT/i", "Cache*::ins*", f"{shown} [inlined] [libc.so.6]":
        page.press(ESCAPE, search)
        assert [row["function"] for row in table(page, "#functions")] == [shown]
    page.press(ESCAPE, "/(/")
    assert "Invalid regular expression" in page.text("#search-problem")
    assert page.text("#table-status").startswith("2 functions")


def test_the_svg_takes_an_expression_and_explains_a_bad_one(page):
    page.open(exports.export(exports.shop(), "a.svg", "-e", "calls"))
    for search, status in [
        ("/^(parse|flush)$/", "Matched 32.0%"),
        ("s*ore [inlined]", "Matched 32.0%"),
        ("/(/", "Invalid regular"),
    ]:
        page.one("#search").click()
        page.driver.switch_to.alert.send_keys(search)
        page.driver.switch_to.alert.accept()
        assert page.text("#status").startswith(status)


def test_the_page_spells_hwprof_in_lower_case(page):
    run = exports.record([support.build("record/steps.c", "-g0"), 1, 0], "step")
    page.open(exports.export(run, "a.html"))
    assert "hwprof cannot tell" in page.text("#notes")


def test_what_a_search_matches_has_the_marks_of_its_functions(page):
    recording = synthetic.Recording()
    thread = recording.thread()
    for name in "plain", "tiny", "coroutine":
        thread.call(name, 100)
    recording.function("tiny").flags |= synthetic.TAKEN_OFF
    recording.function("coroutine").flags |= synthetic.MAY_BEGIN_EARLY
    path = exports.export(exports.saved(recording), "a.html")
    for search, figure in ("plain", "100"), ("tiny", "≥ 100"), ("cor", "≤ 100"), ("in", "? 300"):
        page.open(path, f"#search={search}")
        assert f"matched {figure} ns" in page.text("#flame-status")


def test_single_calls_that_may_begin_early_are_upper_bounds(page, tmp_path):
    program = test_async.coroutines(("clang++", "-O2"))
    run = test_async.scene(program, "beginnings", "prepared,crowded", tmp_path)
    page.open(exports.export(run, "a.html"), "#search=prepared")
    assert {row["time-ns"][0] for row in table(page, "#slowest")} == {"≤"}
    page.open(exports.export(run, "a.html"), "#search=crowded")
    assert "≤" not in page.text("#slowest")


def test_the_timelines_edge_cuts_no_time_of_its_axis(shop):
    shop.driver.execute_script(
        """
        const pen = CanvasRenderingContext2D.prototype, fillText = pen.fillText;
        window.room = [];
        pen.fillText = function (text, x, ...rest) {
          const end = x + this.measureText(text).width;
          if (/^[\\d.]+ s$/.test(text)) room.push(this.canvas.clientWidth - end);
          fillText.call(this, text, x, ...rest);
        };
        """
    )
    shop.press(TAB, ENTER, DOWN, ENTER)
    for key in "wwaaaddddddd":
        shop.press(key)
        shop.driver.execute_async_script("requestAnimationFrame(arguments[0])")
    assert min(shop.driver.execute_script("return room")) >= 0
