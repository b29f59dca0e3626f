"""hwprof serve, as pprof, Prometheus and a browser use it."""

import gzip
import json
import re
import shutil
import subprocess
import urllib.parse

import pytest
import support
from live_support import fetch, host, refusal, server

PACE = 200


def pprof_flat(source, directory, *options):
    """What go tool pprof shows for each function, and all that it printed."""
    command = [support.need("go"), "tool", "pprof", "-top", "-nodefraction=0", *options, source]
    text = support.run(command, env={"PPROF_TMPDIR": directory, "no_proxy": "*"}, check=True).stdout
    rows = re.findall(r"^ *([\d.]+)[a-zA-Z]* +[\d.]+% .*% +(\S+)$", text, re.MULTILINE)
    return {name: float(flat) for flat, name in rows}, text


def check_with_promtool(text):
    done = support.run([support.need("promtool"), "check", "metrics"], input=text.decode())
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_every_link_of_the_index_answers(tmp_path):
    with host(tmp_path, HEAP="1") as app, server(app.pid) as serving:
        app.do("step", 3)
        links = re.findall(r'href="([^"?]+)', serving.get("/debug/pprof/").decode())
        profiles = {f"/debug/pprof/{name}" for name in ("profile", "allocs", "heap")}
        assert set(links) == {"/", "/metrics"} | profiles
        pages = {link: serving.get(link + "?seconds=0") for link in links}
        assert pages["/"].lower().startswith(b"<!doctype html>") and b"step" in pages["/"]
        assert b"step" in gzip.decompress(pages["/debug/pprof/profile"])
        assert b"alloc-bytes" in gzip.decompress(pages["/debug/pprof/allocs"])


def test_a_profile_holds_its_window_alone(tmp_path):
    with host(tmp_path) as app, server(app.pid) as serving:
        app.do("burn", 1)
        app.do("pace", PACE)
        profile = gzip.decompress(serving.get("/debug/pprof/profile?seconds=0.5"))
        assert b"tick" in profile and b"burn" not in profile
        assert app.calls()["burn"] == 1


def test_metrics_are_the_reports_figures(tmp_path):
    with host(tmp_path, EVENTS="cpu-time-ns,allocs,no-such-event") as app:
        app.do("step", 1234)
        app.do("nap", 30)
        app.do("settle")
        with server(app.recording) as serving:
            assert serving.sample("hwprof_calls_total", function="step", pid=app.pid) == 1234
            assert serving.sample("hwprof_events_total", function="step", event="allocs") == 1234
            assert serving.sample("hwprof_open_calls", function="resident") == 1
            seconds = app.row("nap")["counters"]["time-ns"]["total"] / 1e9
            assert serving.sample("hwprof_time_seconds_total", function="nap") == seconds
            for bound, calls in (("0.025", 0), ("10", 1), ("+Inf", 1)):
                bucket = "hwprof_call_duration_seconds_bucket"
                assert serving.sample(bucket, function="nap", le=bound) == calls
            missing = {key: n for key, n in serving.samples().items() if "no-such-event" in key}
            assert [(key.split("{")[0], n) for key, n in missing.items()] == [
                ("hwprof_event_available", 0)
            ]
            app.command("reset", "stop")
            assert serving.sample("hwprof_process_paused") == 1
            assert not any('"step"' in key for key in serving.samples())


def test_a_folder_is_followed_as_processes_come_and_go(tmp_path):
    with server(tmp_path) as serving:
        assert serving.samples() == {"hwprof_omitted_functions": 0}
        serving.get("/")
        serving.get("/debug/pprof/profile?seconds=0.1")
        (tmp_path / "damaged.hwp").write_text("HWPROF\r\n")
        with host(tmp_path) as first, host(tmp_path) as second:
            first.do("step", 1)
            second.do("step", 2)
            first.end()
            assert serving.sample("hwprof_process_running", pid=first.pid) == 0
            assert serving.sample("hwprof_process_running", pid=second.pid) == 1
            first.recording.unlink()
            assert serving.sample("hwprof_calls_total") == 2


def test_a_process_counts_once_beside_a_copy_of_its_file(tmp_path):
    with host(tmp_path) as app, server(tmp_path, app.pid) as serving:
        app.do("step", 5)
        support.run(["cp", "--sparse=always", app.recording, tmp_path / "copy.hwp"], check=True)
        app.do("step", 2)
        assert serving.sample("hwprof_calls_total") == 7
        assert serving.sample("hwprof_process_running") == 1


def test_a_process_named_by_pid_is_served_after_its_end(tmp_path):
    with host(tmp_path) as app, server(app.pid) as serving:
        app.do("step", 5)
        app.end()
        assert serving.sample("hwprof_calls_total") == 5
        assert b"step" in gzip.decompress(serving.get("/debug/pprof/profile"))


def test_series_are_bounded_and_the_costliest_functions_stay(tmp_path):
    with host(tmp_path) as app, server("--max-series", 100, app.pid) as serving:
        for order in ("step", 1), ("burn", 20), ("nap", 40):
            app.do(*order)
        samples = serving.samples()
        assert len(samples) <= 100 and samples["hwprof_omitted_functions"] == 1
        assert set(re.findall(r'function="(\w+)"', "".join(samples))) == {"burn", "nap"}


def test_bad_arguments_get_a_reason(tmp_path):
    with host(tmp_path, EVENTS="cpu-time-ns") as app, server("--max-seconds=9", app.pid) as serving:
        for path, status, words in [
            ("/debug/pprof/profile?seconds=10", 400, "at most 9 seconds"),
            ("/debug/pprof/profile?seconds=1e999", 400, "at most 9 seconds"),
            ("/debug/pprof/profile?seconds=-1", 400, "takes a number"),
            ("/debug/pprof/profile?seconds=nan", 400, "takes a number"),
            ("/debug/pprof/profile?seconds=", 400, "takes a number"),
            ("/debug/pprof/profile?seconds=0&event=cpu-tim-ns", 400, "cpu-time-ns"),
            ("/debug/pprof/allocs", 404, "HWPROF_EVENTS=allocs"),
            ("/debug/pprof/goroutine", 404, "/metrics"),
        ]:
            answer = serving.ask(path)
            assert answer[0] == status and words in answer[1].decode(), path
        taken = "{}:{}".format(*serving.address)
        assert "already in use" in refusal("serve", "--listen", taken, app.pid)
    assert "not an address" in refusal("serve", "--listen", "127.0.0.1:port", tmp_path)
    assert "above 65535" in refusal("serve", "--listen", "70000", tmp_path)
    assert "No such file" in refusal("serve", "--listen", "0", tmp_path / "missing")


@pytest.mark.slow
def test_go_tool_pprof_fetches_a_two_second_profile_and_allocations(tmp_path):
    with host(tmp_path) as app, server(app.pid) as serving:
        app.do("step", 1000)
        app.do("pace", PACE)
        url = serving.url + "/debug/pprof/"
        before = support.wait_for(lambda: app.calls().get("tick"), "a first tick")
        calls, text = pprof_flat(url + "profile?seconds=2", tmp_path, "-sample_index=calls")
        seconds = float(re.search(r"Duration: ([\d.]+)s", text)[1])
        assert seconds >= 2 and list(calls) == ["tick"]
        assert 0 < calls["tick"] <= app.calls()["tick"] - before
        assert pprof_flat(url + "allocs", tmp_path, "-unit=B")[0]["step"] == 24000


@pytest.mark.slow
def test_promtool_accepts_metrics_whatever_the_names(tmp_path):
    program = tmp_path / 'a "b"\\\n\udcff{c}'
    shutil.copy(support.build("live/obedient.c"), program)
    with server(tmp_path) as serving, host(tmp_path, program=program) as odd, host(tmp_path) as app:
        for order in ("step", 10), ("nap", 1), ("settle", 0):
            odd.do(*order)
            app.do(*order)
        assert serving.sample("hwprof_calls_total", function="step", pid=odd.pid) == 10
        check_with_promtool(serving.get("/metrics"))


def documented(language):
    """The manual's first example in that language."""
    manual = (support.ROOT / "docs/live.md").read_text()
    return re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1]


@pytest.mark.slow
def test_prometheus_scrapes_counters_that_rise_by_the_calls_made(tmp_path):
    address = f"127.0.0.1:{support.free_port()}"

    def query(expression):
        expression = urllib.parse.quote(expression)
        try:
            status, body = fetch(f"http://{address}/api/v1/query?query={expression}")
        except OSError:
            return []
        series = json.loads(body)["data"]["result"] if status == 200 else []
        return [float(one["value"][1]) for one in series]

    def value(expression):
        (found,) = support.wait_for(lambda: query(expression), expression)
        return found

    with host(tmp_path) as app, server(app.pid) as serving:
        app.do("pace", PACE)
        app.do("step", 1234)
        app.do("nap", 30)
        setup = documented("yaml").replace("15s", "500ms")
        (tmp_path / "prometheus.yml").write_text(
            setup.replace("127.0.0.1:6060", "{}:{}".format(*serving.address))
        )
        command = [support.need("prometheus"), "--config.file=prometheus.yml"]
        command += ["--storage.tsdb.path=data", f"--web.listen-address={address}"]
        with support.background(command, cwd=tmp_path, stderr=subprocess.DEVNULL):
            steps = 'hwprof_calls_total{function="step"}'
            assert value(steps) == 1234
            app.do("step", 766)
            assert value(f"{steps} >= 2000") == 2000
            assert value(f"resets({steps}[1h])") == 0
            assert value(f"rate({steps}[1h])") > 0
            median = value(
                'histogram_quantile(0.5, hwprof_call_duration_seconds_bucket{function="nap"})'
            )
            for example in documented("promql").splitlines():
                support.wait_for(lambda: any(found >= 0 for found in query(example)), example)
    assert median > 0.025
