"""`top` and `serve` on a process that is not measured, and on a sampled recording."""

import gzip
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import exports
import support
from live_support import Host, host, refusal, server
from test_export_pprof import top as pprof_top
from test_top import table, terminal, top


@contextmanager
def plain_host(directory):
    """Runs without the library."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background([support.build("live/obedient.c")], cwd=directory, **pipes) as process:
        running = Host(process, directory)
        running.do("step", 0)
        yield running


def while_burning(app, function, *arguments, **options):
    with ThreadPoolExecutor() as pool:
        result = pool.submit(function, *arguments, **options)
        while not result.done():
            app.do("burn", 20)
        return result.result()


def rows(text):
    return {row["function"]: row for row in table(text.replace(" [inlined]", "[inlined]"))}


def test_top_shows_the_totals_of_a_sampled_recording():
    recordings = exports.sampled().recordings
    text = top(*recordings)
    assert "sampled at 1000 Hz; totals over 1.00 s; 1.00 s on the CPU" in text
    assert "and 7 lost" in text and "next_job" not in text
    assert list(rows(text))[:4] == ["deflate", "next_token[inlined]", "walk", "parse"]
    assert list(rows(text)["parse"].values())[:4] == ["100ms", "19.6ms", "400ms", "50.0ms"]
    assert list(rows(top("--sort", "off-cpu", "-f", "r", *recordings)))[:2] == ["serve", "parse"]
    assert rows(top("-H", "-f", "worker", *recordings))["compress"]["thread"] == "worker"
    assert "--sort takes self, total" in refusal("top", "--sort", "calls", *recordings)


def has_burnt_out(text):
    """Whether a whole frame without burn() follows one with it."""
    has_burn = ["burn" in rows(frame) for frame in text.split("\n\n")[:-1]]
    return any(has_burn) and not has_burn[-1]


@pytest.mark.parametrize("confinement", [[], "perf-denied"])
def test_top_samples_a_process_that_is_not_measured(tmp_path, confinement):
    """The last frame has the CPU time that burn() was told to use."""
    if not confinement:
        support.need_stacks_in_system_calls()
    prefix = support.confine(confinement) if confinement else []
    with plain_host(tmp_path) as app:
        command = [*prefix, support.HWPROF, "top", "-d", "200ms", app.pid]
        with support.background(command, stdout=subprocess.PIPE, cwd=tmp_path) as watcher:
            text = watcher.stdout.readline()
            app.do("burn", 400)
            # Without perf, a reaped process takes along the CPU time that was not yet read.
            while confinement and not has_burnt_out(text):
                line = watcher.stdout.readline()
                assert line, text
                text += line
            app.end()
            frames = (text + watcher.stdout.read()).split("\n\n")
            assert watcher.wait(support.TIMEOUT_S) == 0
    assert "sampling at 999 Hz; last" in frames[0] and "totals over" in frames[-1]
    assert float(rows(frames[-1])["burn"]["total"][:-2]) == pytest.approx(400, rel=0.15)
    shares = [rows(frame)["burn"]["total%"] for frame in frames[:-1] if "burn" in rows(frame)]
    assert shares and all(share == "." or float(share) < 115 for share in shares)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("options", [["-f", "burn"], []])
def test_top_samples_a_process_that_was_recorded_here_before(tmp_path, options):
    with plain_host(tmp_path) as app:
        support.hwprof("record", "-p", app.pid, "-d", "50ms", *options, cwd=tmp_path, check=True)
        done = support.hwprof("top", "-n", "1", "-d", "50ms", app.pid, cwd=tmp_path, check=True)
    assert "sampling at 999 Hz; last" in done.stdout


@pytest.mark.parametrize("options", [["-f", "burn"], []])
def test_serve_samples_a_process_that_was_recorded_here_before(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    with plain_host(tmp_path) as app:
        support.hwprof("record", "-p", app.pid, "-d", "50ms", *options, cwd=tmp_path, check=True)
        with server(app.pid) as serving:
            deadline, reply = time.monotonic() + support.TIMEOUT_S, b""
            while b"off-cpu" not in reply or b"burn" not in reply:
                assert time.monotonic() < deadline
                path = "/debug/pprof/profile?seconds=0.1"
                reply = gzip.decompress(while_burning(app, serving.get, path))
        app.end()


def test_a_measured_process_is_sampled_only_on_request(tmp_path):
    with host(tmp_path) as app, server(app.pid) as serving:
        assert "calls/s" in top("-n", "1", "-d", "10ms", app.pid)
        frame = while_burning(app, top, "--samples", "-n", "1", "-d", "0.2s", app.pid)
        assert "main" in rows(frame)
        for query, is_sampled in ("", False), ("&samples=1", True), ("&event=off-cpu", True):
            reply = while_burning(app, serving.get, f"/debug/pprof/profile?seconds=0.1{query}")
            assert (b"off-cpu" in gzip.decompress(reply)) == is_sampled
        app.end()


@pytest.mark.slow
def test_pprof_takes_a_cpu_profile_of_a_process_that_is_not_measured(tmp_path):
    with plain_host(tmp_path) as app, server(app.pid) as serving:
        url = f"{serving.url}/debug/pprof/profile?seconds=1"
        shown = while_burning(app, pprof_top, "cpu", "-unit=ns", url)
        assert 0.9 * shown["main"][1] < shown["burn"][1] < 1.15e9
        app.end()


def test_serve_says_why_it_cannot_sample(tmp_path):
    with plain_host(tmp_path) as app, server(app.pid) as serving:
        assert b'"isWindow":true' in serving.get("/?seconds=0.05")
        for query, words in ("seconds=0", b"above 0"), ("event=calls", b"cpu, off-cpu"):
            status, body = serving.ask(f"/debug/pprof/profile?{query}")
            assert status == 400 and words in body
        with ThreadPoolExecutor(6) as pool:
            replies = pool.map(serving.ask, ["/debug/pprof/profile?seconds=1"] * 6)
            assert sorted(status for status, _ in replies) == [200] * 4 + [503] * 2
        assert "name only running processes" in refusal("top", app.pid, tmp_path)
        app.end()
        status, body = serving.ask("/debug/pprof/profile?seconds=1")
        assert status == 503 and str(app.pid).encode() in body


def test_serve_gives_a_sampled_recording_whole():
    with server(*exports.sampled().recordings) as serving:
        for query in "", "?seconds=200", "?event=off-cpu":
            assert b"next_token" in gzip.decompress(serving.get(f"/debug/pprof/profile{query}"))
        assert b"next_token" in serving.get("/")


@pytest.mark.slow
def test_keys_switch_samples_to_totals_and_to_threads(tmp_path):
    with plain_host(tmp_path) as app, terminal(tmp_path, app.pid) as screen:
        screen.expect("sampling at 999 Hz; last")
        app.do("burn", 100)
        screen.expect(lambda text: list(rows(text)) == ["burn"], "c", "/", *"burn", "Enter")
        screen.expect(lambda text: "totals over" in text and " obedient " in text, "t")
        screen.expect("status 0", "q")
        app.end()
