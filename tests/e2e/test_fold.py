"""Ended children fold into sums, within a limit, and every call is still counted once."""

import fcntl
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import exports
import pytest
import servers
import support
import synthetic
from attach_support import require_the_right_to_trace
from live_support import refusal, server
from test_serve import pprof_flat
from test_tree import Member, calls, family, need_root, program


def files(folder):
    """Unlike rglob, os.walk passes over a folder that is removed meanwhile."""
    found = (Path(place, name) for place, _, names in os.walk(folder) for name in names)
    return sorted(path for path in found if not path.name.startswith("."))


def sums(folder):
    return [path for path in files(folder) if path.name.startswith("hwprof.ended.")]


def settle(folder, most):
    support.wait_for(lambda: sums(folder) and len(files(folder)) <= most, "the fold")


def disk_bytes(folder):
    total = 0
    for path in files(folder):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def run_of(folder, member):
    header = (folder / f"hwprof.{member.pid}.hwp").read_bytes()
    return f"{synthetic.Header.from_buffer_copy(header).run_id:016x}"


def scraped(samples, name="hwprof_calls_total"):
    return sum(value for key, value in samples.items() if key.startswith(name + "{"))


@contextmanager
def held_up(pid, folder):
    """No fold ends meanwhile, as none does during a command."""
    support.hwprof("start", pid, check=True)
    (log,) = folder.glob(".hwprof-*.commands")
    with log.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_by_default_few_children_keep_their_files_and_many_do_not(tmp_path):
    out = tmp_path / "out"
    with family(tmp_path) as root:
        root.do("brief", 60)
        assert (len(files(out)), root.calls()) == (61, 60)
        root.do("brief", 240)
        settle(out, 1 + 1 + 64)
        report = support.report(root.pid)
        assert len(sums(out)) == 1 and root.calls() == calls(out) == 300
        assert sum(process.get("folded_processes", 1) for process in report["processes"]) == 301
        assert report["warnings"] == []
        text = support.hwprof("report", root.pid, check=True).stdout
        assert "Sums over 301 processes" in text and "HWPROF_KEEP_ENDED" in text


def test_a_size_caps_the_disk_that_ended_children_take(tmp_path):
    out = tmp_path / "out"
    with family(tmp_path, KEEP_ENDED="200 KiB") as root:
        root.do("brief", 100)
        own = out / f"hwprof.{root.pid}.hwp"
        support.wait_for(lambda: disk_bytes(out) - own.stat().st_blocks * 512 <= 220 << 10)
        assert root.calls() == 100 and len(files(out)) > 2


def test_all_keeps_a_file_for_each_child(tmp_path):
    with family(tmp_path, KEEP_ENDED="all") as root:
        root.do("brief", 100)
        run_id = run_of(tmp_path / "out", root)
        assert support.monitors(run_id)
        root.end()
        support.wait_for(lambda: not support.monitors(run_id), "the monitor's end")
        assert len(files(tmp_path / "out")) == 101


def test_a_bad_limit_is_refused_with_the_choices():
    assert "a size such as 20M" in refusal("record", "-f", "f", "--keep-ended", "few", "--", "true")


def without(keys, value):
    if isinstance(value, dict):
        return {key: without(keys, item) for key, item in value.items() if key not in keys}
    return [without(keys, item) for item in value] if isinstance(value, list) else value


def assert_alike(actual, wanted, where="report"):
    """Each exec measures the clock's rate anew, and each file's times are rounded by themselves."""
    if isinstance(wanted, dict):
        assert actual.keys() == wanted.keys(), where
        for key in wanted:
            assert_alike(actual[key], wanted[key], f"{where}.{key}")
    elif isinstance(wanted, list):
        assert len(actual) == len(wanted), where
        for index, pair in enumerate(zip(actual, wanted)):
            assert_alike(*pair, f"{where}[{index}]")
    elif re.search("[-_]ns", where) and not isinstance(wanted, (str, bool, type(None))):
        assert actual == pytest.approx(wanted, rel=0.035, abs=20), where
    else:
        assert actual == wanted, where


def test_sums_have_the_figures_paths_and_stacks_of_the_files_that_they_replace(tmp_path):
    out, copies = tmp_path / "out", tmp_path / "copies"
    settings = {"OUTPUT": out, "KEEP_ENDED": 0, "STACKS": "all", "EVENTS": exports.EVENTS}
    env = {f"HWPROF_{name}": value for name, value in settings.items()}
    out.mkdir()
    script = 'echo; read x; for i in 1 2 3; do "$0" >/dev/null; done; echo; read x'
    command = ["sh", "-c", script, support.build("export/shop.c")]
    prefix = support.preload(exports.SHOP_FUNCTIONS, env)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background([*prefix, *command], **pipes) as shell:
        shell.stdout.readline()
        with held_up(shell.pid, out):
            print(file=shell.stdin, flush=True)
            shell.stdout.readline()
            shutil.copytree(out, copies)
        shell.communicate("\n")
        settle(out, 2)
    assert len(files(copies)) == 4
    folded, apart = (support.report("--program", "shop", folder) for folder in (out, copies))
    assert {row["name"]: row["calls"] for row in folded["functions"]} == {
        name: 3 * count for name, count in exports.SHOP_CALLS.items()
    }
    rows = [{row["name"]: row for row in report["functions"]} for report in (folded, apart)]
    errors = {"probe_error", "self_probe_error", "within_noise"}  # a sum has its noisiest member's
    assert_alike(*(without({"threads", "measured_for_ns", *errors}, each) for each in rows))
    ours, theirs = (each["serve"]["counters"]["time-ns"]["probe_error"] for each in rows)
    assert ours >= 0.99 * theirs
    for options in ["--event", "calls"], ["--event", "page-faults"]:
        stacks = [
            support.hwprof("export", "--format", "folded", *options, folder, check=True).stdout
            for folder in (out, copies)
        ]
        assert sorted(stacks[0].splitlines()) == sorted(stacks[1].splitlines())
        assert "main;" in stacks[0]
    for name in "html", "pprof", "svg", "trace":
        support.hwprof("export", "--format", name, "-o", tmp_path / name, out, check=True)
    assert "HWPROF_KEEP_ENDED" in support.hwprof("explain", "serve", out, check=True).stdout


@pytest.mark.parametrize("output", ["out/", "out/one.hwp", "out/%e/%p/recording"])
def test_a_pid_still_has_exactly_its_descendants(tmp_path, output):
    out, other = tmp_path / "out", program("cousin")
    with family(tmp_path, OUTPUT=output, KEEP_ENDED=0) as root:
        left, right = root.child(), root.child("run", other)
        for member, count in (root, 1), (left, 10), (right, 20):
            member.do("work", 100)
            member.do("brief", count)
        support.wait_for(lambda: len(files(out)) == 6 and len(sums(out)) == 3, "the fold")
        assert (root.calls(), left.calls(), right.calls()) == (331, 110, 120)
        assert (root.calls("--no-children"), root.calls("--program", "cousin")) == (100, 120)
        left.command("reset")
        assert (root.calls(), left.calls()) == (221, 0)
        left.do("brief", 5)
        left.end()
        right.end()
        settle(out, 3)
        assert (root.calls(), root.calls("--program", "cousin")) == (226, 120)
        assert len(list(os.walk(out))) <= 9, "the folders of folded children are left"


def test_a_reset_drops_the_sums_and_folding_goes_on(tmp_path):
    out = tmp_path / "out"
    with family(tmp_path, KEEP_ENDED=0) as root:
        for way in [], ["run", program()]:  # after an exec, the sums have notes
            root.do("brief", 20)
            root.child(*way).end()
            settle(out, 2)
            root.command("reset")
            assert root.calls() == 0
            root.do("brief", 7)
            settle(out, 2)
            assert root.calls() == 7


def test_a_fold_that_a_reset_has_overtaken_brings_nothing_back(tmp_path):
    out = tmp_path / "out"
    with family(tmp_path, KEEP_ENDED=0) as root:
        with held_up(root.pid, out):
            root.do("brief", 9)
            run_id = run_of(out, root)
            support.wait_for(lambda: len(support.monitors(run_id)) > 1, "a pass")
            for path in files(out):  # as the reset that holds the lock would
                if path.name != f"hwprof.{root.pid}.hwp":
                    path.unlink()
        root.do("brief", 2)
        settle(out, 2)
        assert root.calls() == 2


def test_files_that_a_killed_fold_has_left_count_once(tmp_path):
    out, copies = tmp_path / "out", tmp_path / "copies"
    with family(tmp_path, KEEP_ENDED=0) as root:
        with held_up(root.pid, out):
            root.do("brief", 10)
            shutil.copytree(out, copies, ignore=shutil.ignore_patterns(".*", f"*.{root.pid}.hwp"))
        root.do("brief", 1)
        settle(out, 2)
        gone = out / files(copies)[0].name
        assert f"was folded into '{sums(out)[0]}'" in refusal("report", gone)
        with held_up(root.pid, out):
            for path in files(copies):
                path.rename(out / path.name)
            assert len(files(out)) == 12 and root.calls() == calls(out) == 11
        root.do("brief", 1)
        settle(out, 2)
        assert root.calls() == 12


def test_a_users_files_and_damaged_ones_stay(tmp_path):
    out = tmp_path / "out"
    with family(tmp_path, KEEP_ENDED=0) as root:
        child = root.child()
        child.do("work", 5)
        shutil.copy(out / f"hwprof.{child.pid}.hwp", out / "mine.hwp")
        root.do("brief", 3)
        settle(out, 4)
        (damaged,) = sums(out)
        damaged.write_bytes(damaged.read_bytes()[:-9] + bytes(9))
        child.do("work", 5)
        child.end()
        support.wait_for(lambda: len(sums(out)) == 2 and len(files(out)) == 4, "the fold")
        assert "is damaged" in refusal("report", out)
        damaged.unlink()
        assert (out / "mine.hwp").exists() and calls(out) == 10


def test_a_killed_child_is_folded_with_its_calls(tmp_path):
    with family(tmp_path, KEEP_ENDED=0) as root:
        child = root.child()
        child.do("work", 5)
        os.kill(child.pid, signal.SIGKILL)
        settle(tmp_path / "out", 2)
        assert root.calls() == 5
        assert support.report(root.pid)["processes"][1]["state"] == "killed"


def test_an_ended_pid_says_that_some_of_its_calls_may_be_elsewhere(tmp_path):
    with family(tmp_path, KEEP_ENDED=0) as root:
        middle = root.child()
        middle.do("work", 1)
        leaf = middle.child()
        leaf.do("work", 10)
        middle.end()
        settle(tmp_path / "out", 3)
        (warning,) = support.report(middle.pid)["warnings"]
        assert "may have been folded" in warning and root.calls() == 11


def test_children_that_have_dropped_root_are_folded_for_the_files_owner():
    need_root()
    directory = support.scratch_directory()
    out = directory / "out"
    out.mkdir()
    out.chmod(0o777)
    with family(directory, KEEP_ENDED=0) as root:
        worker = root.child()
        worker.do("user", 1)
        worker.do("work", 1)
        worker.do("brief", 9)
        settle(out, 3)
        (folded,) = sums(out)
        assert (folded.stat().st_uid, folded.stat().st_mode & 0o777) == (1, 0o600)
        assert root.calls() == 10


@pytest.mark.parametrize("kills", [False, True], ids=["left alone", "folder killed"])
@pytest.mark.long
def test_readers_lose_no_call_and_count_none_twice_during_folds(tmp_path, kills):
    out, rounds, size = tmp_path / "out", 60, 10
    with family(tmp_path, KEEP_ENDED=2) as root, server(root.pid) as serving:
        run_id = run_of(tmp_path / "out", root)
        (monitor,) = support.monitors(run_id)
        done, is_over = 0, threading.Event()

        def read(count):
            last = 0
            while not is_over.is_set():
                least = max(done, last)
                last = count()
                assert least <= last <= done + size

        def kill_passes():
            chance = random.Random(1)
            while not is_over.wait(chance.uniform(0, 0.004)):
                with suppress(OSError):
                    for task in os.scandir(f"/proc/{monitor}/task"):
                        with open(f"{task.path}/children") as children:
                            for pid in children.read().split():
                                os.kill(int(pid), signal.SIGKILL)

        with ThreadPoolExecutor() as pool:
            counts = [root.calls, lambda: calls(out), lambda: scraped(serving.samples())]
            jobs = [pool.submit(read, count) for count in counts]
            jobs += [pool.submit(kill_passes)] if kills else []
            try:
                for _ in range(rounds):
                    root.do("brief", size)
                    done += size
            finally:
                is_over.set()
            for job in jobs:
                job.result()
        root.do("brief", 1)
        settle(out, 4)
        assert root.calls() == scraped(serving.samples()) == rounds * size + 1


def test_folding_goes_on_after_the_monitor_is_killed(tmp_path):
    out = tmp_path / "out"
    with family(tmp_path, KEEP_ENDED=4) as root:
        root.do("brief", 20)
        settle(out, 6)
        run_id = run_of(out, root)
        for pid in support.monitors(run_id):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        support.wait_for(lambda: not support.monitors(run_id), "the monitor's end")
        root.do("brief", 20)
        settle(out, 6)
        assert root.calls() == 40


@pytest.mark.slow
def test_a_window_has_only_its_own_calls_though_earlier_ones_are_folded_in_it(tmp_path):
    out, counted = tmp_path / "out", 0
    with family(tmp_path, KEEP_ENDED=0) as root, server(root.pid) as serving:
        for seconds in 1, 4, 16:  # until the window has held all of it
            root.do("brief", 30)
            child = root.child()
            child.do("work", 1000)
            with ThreadPoolExecutor() as pool:
                window = pool.submit(serving.get, f"/debug/pprof/profile?seconds={seconds}")
                time.sleep(seconds / 3)
                child.do("work", 5)
                child.end()
                root.do("brief", 12)
                settle(out, 2)
                (tmp_path / "window").write_bytes(window.result())
            flat, _ = pprof_flat(tmp_path / "window", tmp_path, "-sample_index=calls")
            counted = sum(flat.values())
            if counted >= 17:
                break
    assert counted == 17


def test_record_reports_every_child_and_logs_one_line(tmp_path):
    script = 'for i in $(seq 40); do "$0" >/dev/null; done'
    options = ["-f", "serve", "--keep-ended", 2, "--report", "report", "--format", "table"]
    shop = support.build("export/shop.c")
    done = support.hwprof("record", *options, "--", "sh", "-c", script, shop, cwd=tmp_path)
    assert re.search(r"\b4,000\b", (tmp_path / "report").read_text())
    (line,) = done.stderr.splitlines()
    advice = line.split("other processes: ")[1].replace("hwprof report", f"{support.HWPROF} report")
    assert "Sums over 41 processes" in support.run(["sh", "-c", advice], check=True).stdout


def test_the_children_of_an_attached_process_are_folded(tmp_path):
    require_the_right_to_trace()
    out = tmp_path / "out"
    with support.background([program()], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        root = Member(process.stdout, tmp_path)
        early = root.child()
        options = ["-f", "work", "-o", f"{out}/", "--keep-ended", 0]
        support.hwprof("attach", root.pid, *options, check=True)
        early.do("work", 100)
        early.end()
        root.do("brief", 20)
        settle(out, 2)
        assert root.calls() == 120
        support.hwprof("detach", root.pid, check=True)
        root.do("brief", 5)
    report = support.report(out)
    assert calls(out) == 120 and all(process["attached"] for process in report["processes"])
    assert support.function(report, "work")["measured_for_ns"] > 0
    assert "measured for" not in support.hwprof("report", out, check=True).stdout.lower()


def test_the_log_of_a_forking_program_has_one_line(tmp_path):
    command = [*support.preload("work"), program()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with support.background(command, cwd=tmp_path, **pipes) as process:
        root = Member(process.stdout, tmp_path)
        root.do("brief", 30)
        root.end()
        (line,) = process.stderr.readlines()
    assert line.startswith("hwprof: recorded to")


# ---- /metrics ----


def calls_by_series(serving):
    samples = serving.samples().items()
    return {key: value for key, value in samples if key.startswith("hwprof_calls_total{")}


def test_a_child_that_ends_joins_its_programs_series_and_no_call_is_new_twice(tmp_path):
    with family(tmp_path, KEEP_ENDED=0) as root, server(root.pid) as serving:
        root.do("brief", 1)
        total = 1
        for _ in range(3):
            child = root.child()
            child.do("work", 1000)
            before = calls_by_series(serving)
            assert serving.sample("hwprof_calls_total", pid=child.pid) == 1000
            child.do("work", 20)
            child.end()
            root.do("brief", 3)
            after = calls_by_series(serving)
            total += 1023
            assert sum(after.values()) == total and not any("pid=" in key for key in after)
            # What Prometheus's increase() adds up: the rise of each series that is in both.
            assert sum(after[key] - before[key] for key in after.keys() & before.keys()) == 23
            settle(tmp_path / "out", 2)
            assert calls_by_series(serving) == after
        samples = serving.samples()
        assert scraped(samples, "hwprof_call_duration_seconds_count") == total
        assert scraped(samples, "hwprof_process_running") == 1
        root.command("reset")
        root.do("brief", 2)
        ((key, value),) = calls_by_series(serving).items()
        assert value == 2 and key not in after


def test_processes_past_the_cap_on_series_are_in_their_programs(tmp_path):
    with family(tmp_path) as root, server("--max-series", 250, root.pid) as serving:
        children, total, last = [], 0, {}
        for step in range(12):
            children += [root.child(), root.child()]
            if step % 3 == 2:
                children.pop(0).end()
            for child in children:
                child.do("work", 10)
                total += 10
            samples = serving.samples()
            assert len(samples) <= 250 and samples["hwprof_omitted_functions"] == 0
            assert scraped(samples) == total
            counters = [key for key in samples if "_total{" in key and key in last]
            assert all(samples[key] >= last[key] for key in counters)
            last = samples
        assert any("pid=" in key for key in calls_by_series(serving))


def test_a_reset_lets_a_processs_own_series_fall(tmp_path):
    with family(tmp_path) as root, server(root.pid) as serving:
        for count in 100, 3:
            root.command("reset")
            root.do("work", count)
            assert serving.sample("hwprof_calls_total", pid=root.pid) == count


@pytest.mark.slow
def test_scrapes_stay_right_with_more_children_between_them_than_sums_list(tmp_path):
    with family(tmp_path) as root, server(root.pid) as serving:
        root.do("brief", 5)
        child = root.child()
        child.do("work", 1000)
        before = calls_by_series(serving)
        child.end()
        root.do("brief", 4400)
        settle(tmp_path / "out", 66)
        after = calls_by_series(serving)
        assert sum(after.values()) == root.calls() == 5405
        assert sum(after[key] - before[key] for key in after.keys() & before.keys()) == 4400


# ---- PostgreSQL ----


@pytest.mark.slow
@pytest.mark.parametrize("attaches", [False, True], ids=["preloaded", "attached"])
def test_postgresql_with_a_connection_for_each_transaction(attaches):
    function, out = servers.Postgres.EXECUTOR_FUNCTION, support.scratch_directory()
    prefix = [] if attaches else support.preload(function, {"HWPROF_OUTPUT": out})
    with servers.postgres(prefix) as database, ExitStack() as stack:
        if attaches:
            require_the_right_to_trace()
            support.hwprof("attach", database.pid, "-f", function, "-o", out, check=True)
        serving = stack.enter_context(server(database.pid))
        database.pgbench(50)
        before = database.executions()
        support.hwprof("reset", database.pid, check=True)
        with ThreadPoolExecutor() as pool:
            load, seen = pool.submit(database.pgbench, 250), [0]
            while not load.done():
                seen.append(scraped(serving.samples()))
            load.result()
        support.hwprof("stop", database.pid, check=True)
        executions = database.executions() - before
        assert executions == 1000 and seen == sorted(seen) and seen[-1] <= executions
        assert support.function(support.report(database.pid), function)["calls"] == executions
        assert scraped(serving.samples()) == executions
        settle(out, 90)
        assert disk_bytes(out) < 20 << 20
        log = database.launcher_output + (database.directory / "server.log").read_text()
        assert log.count("hwprof:") <= 1, log
