"""hwprof top, through a pipe and on a terminal that tmux drives."""

import re
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
import support
from live_support import host, refusal, total


def table(text):
    """The rows of a frame, each a dict by title."""
    lines = [re.sub(r"(?<=\d) ([num]?s|[KMG]?i?B)\b", r"\1", line) for line in text.splitlines()]
    starts = [i for i, line in enumerate(lines) if line.rstrip().endswith(" function")]
    if not starts:
        return []
    titles, *rest = (line.split() for line in lines[starts[0]:])
    return [dict(zip(titles, row)) for row in rest if len(row) == len(titles) and "quit" not in row]


def names(text):
    return [row["function"] for row in table(text)]


def top(*arguments, **options):
    return support.hwprof("top", *arguments, check=True, **options).stdout


@pytest.fixture
def app(tmp_path):
    """Has called step() most often, and nap() for longest. Each outlasts any stall before it."""
    with host(tmp_path) as running:
        started_ns = time.monotonic_ns()
        running.do("step", 1000)
        running.do("burn", 5 + (time.monotonic_ns() - started_ns) // 1_000_000)
        running.do("burn", 5)
        running.do("nap", 300 + (time.monotonic_ns() - started_ns) // 1_000_000)
        yield running


def frames_of(process):
    """Yields the length in seconds and the rows by name of each frame, once the next one begins."""
    text = process.stdout.readline()
    for line in process.stdout:
        if line.startswith("obedient (pid"):
            number, unit = re.search(r"running; last ([\d.]+) (m?s)", text).groups()
            rows = {row["function"]: row for row in table(text)}
            yield float(number) / (1000 if unit == "ms" else 1), rows
            text = ""
        text += line


def test_the_rates_of_successive_frames_add_up_to_what_happened_meanwhile(app):
    app.do("settle")
    napped_ns = total(app.row("nap"), "time-ns")
    command = [support.HWPROF, "top", "-d", "100ms", app.pid]
    with support.background(command, stdout=subprocess.PIPE) as process:
        frames = frames_of(process)
        seen = [next(frames)]
        for order in ("step", 777), ("nap", 250), ("burn", 1):
            app.do(*order)
        while "burn" not in seen[-1][1]:
            seen.append(next(frames))
        seen.append(next(frames))  # a frame may read burn() a moment later than nap()

    def summed(name, title):
        cells = [(length, rows[name][title]) for length, rows in seen if name in rows]
        return sum(length * float(cell.replace("k", "e3")) for length, cell in cells)

    # The tolerances are for the three digits that top prints.
    assert list(seen[0][1]) == ["resident"]
    assert summed("step", "calls/s") == pytest.approx(777, rel=0.02)
    napped_s = (total(app.row("nap"), "time-ns") - napped_ns) / 1e9
    assert summed("nap", "time%") / 100 == pytest.approx(napped_s, rel=0.02)
    resident = seen[-1][1]["resident"]
    assert [resident[title] for title in ("calls/s", "open", "p50")] == ["0", "1", "-"]
    assert resident["cpu%"] == "0.0" and float(resident["time%"]) > 0


def test_options_sort_filter_and_split_by_thread(app):
    def frame(*options):
        return top("-n", 1, "-d", "10ms", "--totals", *options, app.recording)

    assert names(frame()) == ["nap", "burn", "step"]
    assert names(frame("--sort", "calls")) == ["step", "burn", "nap"]
    assert names(frame("--sort", "NAME", "--reverse")) == ["step", "nap", "burn"]
    assert names(frame("--sort", "cpu-time-ns"))[0] == "burn"
    assert names(frame("-f", "UR")) == ["burn"]
    assert names(frame("-f", "n*,step")) == ["nap", "step"]
    assert "no call matches" in frame("-f", "nothing")
    (step,) = table(frame("--per-call", "-f", "step"))
    assert (step["calls"], step["allocs/call"], step["alloc-bytes/call"]) == ("1,000", "1", "24B")
    app.do("settle")
    support.wait_for(lambda: app.row("resident")["threads"][0]["name"] == "resident", "its name")
    threads = {row["function"]: row["thread"] for row in table(frame("--per-thread"))}
    assert (threads["step"], threads["resident"]) == ("obedient", "resident")
    assert names(frame("--thread", "resi*")) == ["resident"]
    assert "threads: unborn; no call matches" in frame("--thread", "unborn")


def test_it_ends_with_the_totals_of_a_process_that_ended(app):
    app.end()
    for text in top(app.recording), top("-n", 1, "-d", "10ms", app.recording.parent):
        assert "ended; totals over" in text and table(text)[-1]["calls"] == "1,000"


def test_an_event_that_was_not_counted_has_no_column(tmp_path):
    with host(tmp_path, EVENTS="allocs,no-such-event") as app:
        app.do("step", 1)
        app.end()
    text = top(app.recording)
    assert "not supported (see hwprof doctor): no-such-event" in text
    assert "allocs" in table(text)[0] and "no-such-event" not in table(text)[0]


def test_names_cannot_drive_the_terminal(tmp_path):
    program = shutil.copy(support.build("live/obedient.c"), tmp_path / "a\x1b[2Jb")
    with host(tmp_path, program=program) as app:
        app.do("step", 1)
        app.end()
    text = top("--per-thread", app.recording)
    assert "\x1b" not in text and text.count(r"a\x1b[2Jb") == 2


def test_bad_arguments_get_a_reason(app):
    assert "--sort takes" in refusal("top", "--sort", "colour", app.pid)
    assert "No such file" in refusal("top", app.recording.with_name("missing"))
    assert "10ms to" in support.hwprof("top", "-d", "1ms", app.pid).stderr


class Terminal:
    def __init__(self, socket):
        self.tmux = [support.need("tmux"), "-S", socket, "-f", "/dev/null"]

    def tell(self, *words):
        return support.run([*self.tmux, *words], check=True).stdout

    def expect(self, condition, *keys):
        """Presses keys, and waits for a screen with a text, or that a function accepts."""
        for key in keys:
            self.tell("send-keys", key)

        def accepted():
            screen = self.tell("capture-pane", "-p")
            return (condition(screen) if callable(condition) else condition in screen) and screen

        return support.wait_for(accepted, f"the screen after {keys}")


@contextmanager
def terminal(directory, *arguments):
    """top in 80 by 24, in a tmux server of our own."""
    screen = Terminal(directory / "tmux")
    line = shlex.join(map(str, [support.HWPROF, "top", "-d", "200ms", *arguments]))
    screen.tell("new-session", "-d", "-x", 80, "-y", 24, f"{line}; echo status $?; read line")
    try:
        yield screen
    finally:
        screen.tell("kill-server")


@pytest.mark.slow
def test_keys_sort_filter_and_split_by_thread(app, tmp_path):
    def rows(*wanted):
        return lambda screen: names(screen) == list(wanted)

    with terminal(tmp_path, app.pid) as screen:
        screen.expect("no calls")
        screen.expect(rows("nap", "burn", "step"), "c")
        screen.expect(rows("step", "burn", "nap"), "<")
        screen.expect(rows("nap", "burn", "step"), "r")
        screen.expect(rows("burn"), "/", "b", "x", "BSpace", "u")
        screen.expect("q quit", "Enter")
        screen.expect(rows("nap", "burn", "step"), "Escape")
        screen.expect("alloc-bytes/call", "a", *["Left"] * 4)
        screen.expect("reverse the order", "?")
        app.do("pace", 100)
        screen.expect(lambda text: [row.get("thread") for row in table(text)] == ["pacer"], *"xct")
        app.command("stop")
        screen.expect("paused until")
        app.end()
        screen.expect("ended; totals")
        assert "function" not in screen.expect("status 0", "q")


@pytest.mark.slow
def test_a_small_terminal_scrolls_and_a_folder_is_followed(tmp_path):
    with terminal(tmp_path, "--totals", "--sort", "name", tmp_path) as screen:
        screen.expect("waiting for a recording")
        with host(tmp_path) as app:
            for order in ("step", 1), ("burn", 1), ("nap", 1):
                app.do(*order)
            screen.tell("resize-window", "-x", 40, "-y", 6)
            assert names(screen.expect("1-2 of 3")) == ["burn", "nap"]
            assert names(screen.expect("2-3 of 3", "End")) == ["nap", "step"]
            screen.tell("resize-window", "-x", 2, "-y", 2)
            screen.tell("resize-window", "-x", 80, "-y", 24)
            screen.expect("HELD", "Space")
            screen.expect("status 0", "q")
