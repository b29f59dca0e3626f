"""The monitor reads open calls from outside, and makes recordings for children that cannot."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import attach_support
import pytest
import support

PAGES = 500
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def family(steps):
    return [support.build("monitor/family.c"), *steps.split()]


@contextmanager
def waiting(directory, steps, funcs="serve,stuck", env=None, prefix=()):
    """Yields the process and its run's id, once it has come to its `wait` step."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*prefix, *support.preload(funcs, env), *family(steps)]
    with support.background(command, cwd=directory, **pipes) as process:
        yield process, process.stdout.readline().strip()


def go_on(process):
    """Returns its output and errors, once its descendants have ended too."""
    print(file=process.stdin, flush=True)
    return process.stdout.read(), process.stderr.read()


def kill_monitor(run_id):
    os.kill(*support.monitors(run_id), signal.SIGKILL)
    support.wait_for(lambda: not support.monitors(run_id), "the monitor's end")


def calls(directory):
    return support.function(support.report(directory), "serve")["calls"]


def steal_ticks():
    return int(Path("/proc/stat").read_text().split()[8])


def stuck(report):
    return support.function(report, "stuck")["counters"]


def test_a_program_with_threads_counts_only_its_own(tmp_path):
    run = support.profile_unharmed(family("1 thread thread tasks"), "serve,stuck", tmp_path)
    assert run.stdout == "3\n"


def test_an_open_call_keeps_its_time_up_to_sigkill(tmp_path):
    started = time.monotonic()
    with waiting(tmp_path, "thread wait"):
        time.sleep(0.05)  # less than the interval between readings
    report = support.report(tmp_path)
    assert 0.05 <= stuck(report)["time-ns"]["total"] / 1e9 <= time.monotonic() - started
    assert not report["warnings"]


@pytest.mark.parametrize("steps", ["thread wait", "1 spin closefrom 1 1 alone"])
def test_an_open_call_has_its_perf_counts_live_and_after_sigkill(tmp_path, steps):
    """cpu-clock is a perf event, which /proc does not have; cpu-time-ns comes from /proc."""

    def is_close_to_cpu_time():
        counters = stuck(support.report(tmp_path))
        perf_ns, cpu_ns = (counters[name]["total"] for name in ("cpu-clock", "cpu-time-ns"))
        return cpu_ns / 2 < perf_ns < 1.5 * cpu_ns + stolen_ns()

    def stolen_ns():
        """cpu-clock goes on while a hypervisor has the CPU."""
        return (steal_ticks() - stolen_before + 1) * 1e9 / os.sysconf("SC_CLK_TCK")

    stolen_before = steal_ticks()
    with waiting(tmp_path, steps, env={"HWPROF_EVENTS": "cpu-clock,cpu-time-ns"}):
        if "cpu-clock" not in stuck(support.report(tmp_path)):
            support.machine_lacks("perf events")
        support.wait_for(is_close_to_cpu_time, "a reading of perf events")
        time.sleep(0.15)
    assert is_close_to_cpu_time()


@pytest.mark.parametrize("namespace", [[], ["unshare", "--map-root-user", "--pid", "--kill-child"]])
def test_a_dead_threads_open_call_keeps_the_faults_of_the_reading_before(tmp_path, namespace):
    if support.run([*namespace, "true"]).returncode:
        support.machine_lacks("pid namespaces")
    copy = tmp_path / "copy"
    copy.mkdir()

    def stored_faults():
        support.run(["cp", *tmp_path.glob("*.hwp"), copy], check=True)
        return stuck(support.report(copy)).get("page-faults", {}).get("total", 0)

    with waiting(tmp_path, "thread wait", env={"HWPROF_EVENTS": "page-faults"}, prefix=namespace):
        support.wait_for(lambda: stored_faults() >= PAGES, "a reading")
    assert PAGES <= stuck(support.report(*tmp_path.glob("*.hwp")))["page-faults"]["total"] < 600


def test_a_program_outlives_its_monitor_with_every_call(tmp_path):
    with waiting(tmp_path, "5 thread wait 1000000 thread") as (process, run_id):
        kill_monitor(run_id)
        go_on(process)
        assert process.wait(support.TIMEOUT_S) == 0
    report = support.report(tmp_path)
    assert (calls(tmp_path), report["warnings"]) == (1000005, [])
    assert stuck(report)["time-ns"].get("bound") is None


def test_the_report_says_when_the_monitor_was_killed_first(tmp_path):
    with waiting(tmp_path, "thread wait") as (_, run_id):
        kill_monitor(run_id)
    [warning] = support.report(tmp_path)["warnings"]
    assert "hwprof-monitor took no reading" in warning


def test_the_monitor_outlives_a_truncated_recording(tmp_path):
    with waiting(tmp_path, "thread wait") as (_, run_id):
        monitors = support.monitors(run_id)
        [recording] = tmp_path.glob("*.hwp")
        os.truncate(recording, 0)
        maps = f"/proc/{monitors[0]}/maps"
        support.wait_for(lambda: support.run(["grep", "-c", "[.]hwp", maps]).stdout != "2\n")
        assert support.monitors(run_id) == monitors
    assert recording.stat().st_size == 0


def test_a_server_hears_once_of_a_selector_that_matches_nothing(tmp_path):
    with waiting(tmp_path, "thread wait", funcs="stuck,srve") as (process, _):
        assert "'srve' matches nothing so far" in process.stderr.readline()
        assert "srve" not in go_on(process)[1]


def test_standard_error_ends_when_the_program_closes_it(tmp_path):
    with waiting(tmp_path, "thread close-stderr wait", funcs="stuck,srve") as (process, _):
        assert process.stderr.read() == ""


@needs_root
@pytest.mark.parametrize("pattern", ["", "%e/%p.hwp", "one.hwp"])
def test_a_worker_without_root_is_recorded_by_the_runs_pattern(tmp_path, pattern):
    command, env = family("1 drop fork 2000000"), {"HWPROF_OUTPUT": f"{tmp_path}/{pattern}"}
    support.profile(command, "serve", tmp_path, env=env)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [(path.suffix, path.stat().st_uid) for path in files] == [(".hwp", 0)] * 2
    assert files[0].parent == files[1].parent
    report = support.report(*files)
    assert (support.function(report, "serve")["calls"], report["warnings"]) == (2000001, [])


@needs_root
def test_a_daemon_that_has_dropped_root_is_recorded_after_its_parents_end(tmp_path):
    with waiting(tmp_path, "1 drop daemon daemon wait 7") as (process, run_id):
        assert process.wait(support.TIMEOUT_S) == 0
        time.sleep(0.2)
        go_on(process)
    assert calls(tmp_path) == 8
    support.wait_for(lambda: not support.monitors(run_id), "the monitor's end")


@needs_root
def test_a_child_in_a_chroot_is_recorded_outside_it(tmp_path):
    same_path = tmp_path / "jail" / tmp_path.relative_to("/")
    same_path.mkdir(parents=True)
    support.profile(family("1 chroot fork 7"), "serve", tmp_path)
    assert calls(tmp_path) == 8 and not list(same_path.iterdir())


@needs_root
@pytest.mark.parametrize("confine", ["drop", "chroot"])
def test_a_child_that_cannot_be_recorded_is_named_though_its_parent_is_killed(tmp_path, confine):
    (tmp_path / "jail").mkdir()
    with waiting(tmp_path, f"1 {confine} wait fork 7 pid") as (process, run_id):
        kill_monitor(run_id)
        child = go_on(process)[0].strip()
    [warning] = support.report(tmp_path)["warnings"]
    assert "could not be recorded" in warning and warning.endswith(f"pid {child}")
    assert calls(tmp_path) == 1 and not list((tmp_path / "jail").iterdir())


def test_the_monitor_extends_the_recording_of_an_attached_process(tmp_path):
    attach_support.require_the_right_to_trace()
    with attach_support.bare_host(tmp_path) as host:
        options = ["-f", "step", "-o", "first.hwp"]
        support.hwprof("attach", host.process.pid, *options, cwd=tmp_path, check=True)
        moved = (tmp_path / "first.hwp").rename(tmp_path / "moved.hwp")
        length = moved.stat().st_size

        def has_grown():
            host.do("step", 10000)
            return moved.stat().st_size > 2 * length

        support.wait_for(has_grown, "a longer file")
