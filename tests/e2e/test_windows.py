"""The span of a window in top and serve, beside processes that end, begin and are reset."""

import calendar
import re
import select
import shutil
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import support
from live_support import host, server
from synthetic import RUNNING, Recording

SECONDS = 1


def save_old_recording(path):
    """Of a process that was killed years ago, in a call."""
    recording = Recording()
    recording.header.state = RUNNING
    thread = recording.thread()
    thread.call("ancient", 500, times=3)
    thread.open_call("stuck", 900)
    return recording.save(path)


class Window:
    """A profile as go tool pprof reads it, and the span in which it was asked for and given."""

    def __init__(self, serving, path):
        self.asked = time.time()
        path.write_bytes(serving.get(f"/debug/pprof/profile?seconds={SECONDS}"))
        self.given = time.time()
        self.text = support.run(
            [support.need("go"), "tool", "pprof", "-raw", path], env={"TZ": "UTC"}, check=True
        ).stdout
        day, fraction = re.search(r"^Time: (\S+ [\d:]+)(\.\d+)?", self.text, re.M).groups("0")
        self.start = calendar.timegm(time.strptime(day, "%Y-%m-%d %H:%M:%S")) + float(fraction)
        # -raw cuts the duration short, and -top does not.
        top = support.run([support.need("go"), "tool", "pprof", "-top", path], check=True).stdout
        number, unit = re.search(r"Duration: ([\d.]+)(\w+)", top).groups()
        self.seconds = float(number) * {"ms": 1e-3, "s": 1, "hrs": 3600}[unit]

    def is_whole(self):
        return (
            self.start >= self.asked - 0.01
            and self.seconds >= SECONDS - 0.05
            and self.start + self.seconds <= self.given + 0.01
        )


def is_in_window(pid):
    """A thread of the server then polls one socket, for nothing but a hangup."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError, ValueError), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            _, address, count, *_ = (task / "syscall").read_text().split()
            memory.seek(int(address, 16))
            if count == "0x1" and struct.unpack("ih", memory.read(6))[1] == select.POLLRDHUP:
                return True
    return False


@contextmanager
def during_window(serving, path):
    """Yields a future Window, which has begun and cannot end before the block does."""
    support.need("go")
    with ThreadPoolExecutor() as pool:
        window = pool.submit(Window, serving, path)
        support.wait_for(lambda: is_in_window(serving.process.pid), "the window")
        support.suspend(serving.process.pid)
        try:
            yield window
        finally:
            serving.process.send_signal(signal.SIGCONT)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_ended_processes_neither_stretch_a_window_nor_appear_in_it(folder, tmp_path):
    save_old_recording(folder / "old.hwp")
    with host(folder) as app, server(folder) as serving:
        app.do("pace", 200)
        window = Window(serving, tmp_path / "profile")
        page = serving.get("/?seconds=0.1").decode()
        started = time.monotonic()
        frame = support.hwprof("top", "-n", 1, "-d", "100ms", folder, check=True).stdout
        elapsed_s = time.monotonic() - started
    assert window.is_whole() and "tick" in window.text and "stuck" not in window.text
    assert 0.05e9 <= float(re.search(r'"durationNs": ?([\d.e+]+)', page)[1]) < 60e9
    number, unit = re.search(r"last ([\d.]+) (m?s)", frame).groups()
    assert 0.09 <= float(number) / (1000 if unit == "ms" else 1) <= elapsed_s
    assert "tick" in frame and "stuck" not in frame


def test_a_window_is_whole_when_no_process_lives_through_it(folder, tmp_path):
    old = save_old_recording(tmp_path / "old.hwp")
    with server(folder) as serving, during_window(serving, tmp_path / "profile") as future:
        shutil.move(old, folder)
        with host(folder) as app:
            app.do("step", 5)
            app.end()
    window = future.result()
    assert window.is_whole() and "step" in window.text and "ancient" not in window.text


def test_a_window_is_not_dated_early_when_its_last_reading_is_slow(folder, tmp_path):
    old = save_old_recording(tmp_path / "old.hwp")
    with host(folder) as app, server(folder) as serving:
        app.do("pace", 200)
        with during_window(serving, tmp_path / "profile") as future:
            for number in range(1000):
                shutil.copy(old, folder / f"0.{number}.hwp")
            time.sleep(SECONDS)
        window = future.result()
    assert window.is_whole() and "tick" in window.text


def test_a_window_starts_at_a_reset(folder, tmp_path):
    save_old_recording(folder / "old.hwp")
    with host(folder) as app, host(folder) as early, server(folder) as serving:
        with during_window(serving, tmp_path / "profile") as future:
            early.do("burn", 1)
            early.end()
            before = time.time()
            said = support.hwprof("reset", folder, check=True).stderr
            app.do("step", 5)
    window = future.result()
    assert before - 0.05 <= window.start and window.start + window.seconds <= window.given + 0.01
    assert "step" in window.text and "burn" not in window.text
    assert "2 recordings of ended processes" in said


def frames_of(top):
    """Yields the text of each frame, once the next one begins."""
    text = ""
    for line in top.stdout:
        if text and re.search(r"; last [\d.]+ m?s", line):
            yield text.rstrip()
            text = ""
        text += line


def test_a_reset_of_one_process_of_two_makes_its_rates_lower_bounds(folder):
    with host(folder) as app, host(folder) as other:
        print("nap", 1_000_000, file=app.process.stdin, flush=True)
        support.wait_for(app.calls, "the call")
        other.do("settle")
        command = [support.HWPROF, "top", "-n", 1000, "-d", "100ms", folder]
        with support.background(command, stdout=subprocess.PIPE) as top:
            frames = frames_of(top)
            next(frames)
            # A reset in the first fiftieth of a window counts as its start, and gets no mark.
            support.suspend(top.pid)
            time.sleep(0.1)
            app.command("reset")
            top.send_signal(signal.SIGCONT)
            frame = next(frame for frame in frames if "was reset" in frame)
    assert f"(pid {app.pid}) was reset during the window" in frame
    rows = {line.split()[-1]: line.split()[:2] for line in frame.splitlines() if line}
    assert all(figure.startswith(">") for figure in rows["nap"])
    assert not any(figure.startswith(">") for figure in rows["resident"])


def test_totals_end_where_the_pause_began(folder):
    with host(folder) as app, server(folder) as serving:
        started = time.monotonic()
        app.command("reset")
        app.do("step", 5)
        app.command("stop")
        measured_s = time.monotonic() - started
        time.sleep(0.2)
        page = serving.get("/?seconds=0").decode()
    assert 0 < float(re.search(r'"durationNs": ?([\d.e+]+)', page)[1]) <= measured_s * 1e9


@pytest.mark.parametrize("threads", ["1", "1,"])
def test_a_threads_number_does_not_match_a_tid_too(tmp_path, threads):
    recording = Recording()
    recording.thread("init", tid=1).call("first", 100)
    recording.thread("worker", tid=7).call("second", 100)
    path = recording.save(tmp_path / "container.hwp")
    for wanted in threads, "7":
        rows = support.report("--thread", wanted, path)["functions"]
        assert [row["name"] for row in rows] == ["second"]


@pytest.mark.long
def test_a_counter_that_cannot_be_read_from_outside_is_no_exact_rate(tmp_path):
    with host(tmp_path, EVENTS="instructions", prefix=support.simpmu()) as app:
        app.do("settle")
        (path,) = tmp_path.glob("*.hwp")
        frame = support.hwprof("top", "-n", 1, "-d", "10ms", "-f", "resident", path).stdout
    titles, figures = (line.split() for line in frame.splitlines()[-2:])
    assert figures[titles.index("instructions/s")][0] == "?"
