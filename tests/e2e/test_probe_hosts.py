"""Hosts with runtimes and habits of their own behave as they do bare."""

import os
import sys

import pytest
import support

ALLOCATING = "hosts/allocating.c"


def need_root():
    if os.geteuid():
        support.machine_lacks("root")


@pytest.mark.parametrize(
    "flags", [["-fsanitize=address"], ["-fsanitize=address", "-static-libasan"], ["-fsanitize=leak"]]
)
def test_a_sanitizer_starts_and_checks_for_leaks(tmp_path, flags):
    run = support.profile_unharmed([support.build(ALLOCATING, *flags)], "step", tmp_path)
    assert run.stdout == "done\n" and support.function(run.report(), "step")["measured"] == 100


@pytest.mark.slow
def test_an_allocators_background_thread_costs_no_function(tmp_path):
    program = support.build(ALLOCATING, "-Wl,--no-as-needed", "-l:libjemalloc.so.2")
    env = {"MALLOC_CONF": "background_thread:true", "HWPROF_EVENTS": "allocs"}
    run = support.profile_unharmed([program], "step,*@libc.so.6", tmp_path, env=env)
    report = run.report()
    assert not [row for row in report["skipped"] if "another thread" in row["reason"]]
    assert support.function(report, "step")["counters"]["allocs"]["total"] == 100


@pytest.mark.slow
@pytest.mark.parametrize("arguments, any_measured", [([], True), (["no-libraries"], False)])
def test_boehms_collector_frees_no_live_object(tmp_path, arguments, any_measured):
    program = support.build("hosts/collected.c", "-lgc")
    run = support.profile_unharmed([program, *arguments], "descend", tmp_path)
    row = support.function(run.report(), "descend")
    assert run.returncode == 0 and row["calls"] == 12001 and bool(row["measured"]) == any_measured


@pytest.mark.slow
def test_rubys_calls_are_counted_and_its_objects_live(tmp_path):
    script = 'h = {}; 200000.times { |i| h["k#{i % 5000}"] = [i.to_s * 2, i**5].inspect }; p h.size'
    run = support.profile_unharmed([support.need("ruby"), "-e", script], "*", tmp_path)
    row = support.function(run.report(), "rb_hash_aset")
    assert run.stdout == "5000\n" and row["calls"] >= 200000 and not row["measured"]
    assert "garbage collector" in support.hwprof("report", tmp_path).stdout


@pytest.mark.parametrize("jailed", [False, True])
def test_a_daemon_gives_up_its_rights(tmp_path, jailed):
    need_root()
    jail = tmp_path / "jail"
    jail.mkdir()
    command = [support.build("hosts/daemon.c"), *[jail] * jailed]
    run = support.profile_unharmed(command, "serve", tmp_path)
    assert run.stdout == "served\n" and not list(jail.iterdir())
    assert support.function(run.report(), "serve")["measured"] == 2


def test_locked_memory_leaves_the_recording_small(tmp_path):
    need_root()
    run = support.profile_unharmed([support.build("hosts/locking.c")], "step", tmp_path)
    assert run.stdout == "0\n" and support.function(run.report(), "step")["measured"] == 100000
    assert run.recordings[0].stat().st_size < 4 << 20


def test_a_limit_that_mlockall_meets_is_named():
    prefix = ["prlimit", f"--memlock={4 << 20}", *support.unprivileged()]
    program = support.build("hosts/locking.c")
    run = support.profile([program], "step", support.scratch_directory(), prefix=prefix)
    assert run.stdout == "-1\n" and "ulimit -l" in run.stderr


def test_a_forked_child_that_matches_nothing_leaves_no_file(tmp_path):
    script = "import os, threading; os.wait() if os.fork() else threading.Thread().start()"
    run = support.profile_unharmed([sys.executable, "-c", script], "no_such_function", tmp_path)
    assert len(run.recordings) == 1 and run.stderr.count("recorded to") == 1
