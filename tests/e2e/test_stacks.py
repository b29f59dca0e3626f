"""HWPROF_STACKS: the stacks are gdb's, and taking them leaves no mark on the host."""

import functools
import json
import os
import random
import re
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import support

ALL = {"HWPROF_STACKS": "all"}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")
WAYS = ["outer", "tail_call", "realigned", "through_libc", "never_returns", "fault", "thread"]
CALLERS = "outer,inner,tail_call,realigned,through_libc,finish,fault,worker,qsort,main"


def callers(compiler="gcc", flags=NO_FRAME_POINTERS):
    return support.build("stacks/callers.c", *flags, compiler=compiler)


def stacks(run, function="leaf"):
    assert run.recordings, run.stderr
    done = support.hwprof("explain", "--format", "json", function, run.directory, check=True)
    return json.loads(done.stdout)["functions"][0]["stacks"]


def names(stack):
    return [frame["name"] for frame in stack["frames"]]


@functools.cache
def gdb_frames(program, way):
    """Frames of libc are None, as its names depend on which debug files are installed."""
    script = support.PROGRAMS / "stacks/backtrace.py"
    options = ["-nx", "-batch", "-iex", "set debug-file-directory", "-x", script]
    done = support.run([support.need("gdb"), *options, "--args", program, way])
    found = re.search(r"^frames (.*)", done.stdout, re.M)
    assert found, done.stdout + done.stderr
    return json.loads(found[1])


def assert_same_as_gdb(program, way, funcs, directory):
    (stack,) = stacks(support.profile_unharmed([program, way], funcs, directory, env=ALL))
    frames = [
        [frame["name"], frame.get("line", 0)] if frame["module"] == str(program) else None
        for frame in stack["frames"]
        if frame["module"] == str(program) or not frame["inlined"]
    ]
    assert frames == gdb_frames(program, way)


@pytest.mark.parametrize("funcs", ["leaf", "leaf," + CALLERS], ids=["bare", "through-stubs"])
@pytest.mark.parametrize("way", WAYS)
def test_stack_is_the_one_that_gdb_sees(tmp_path, way, funcs):
    assert_same_as_gdb(callers(), way, funcs, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [NO_FRAME_POINTERS, ("-O0",), ("-Os", "-no-pie")], ids=" ".join)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("way", ["realigned", "fault", "thread"])
def test_other_builds_match_gdb_too(tmp_path, way, compiler, flags):
    assert_same_as_gdb(callers(compiler, flags), way, "leaf," + CALLERS, tmp_path)


def test_stack_of_a_fiber_ends_where_the_fiber_began(tmp_path):
    (stack,) = stacks(support.profile_unharmed([callers(), "fiber"], "leaf", tmp_path, env=ALL))
    assert names(stack)[:3] == ["folded_in", "inner", "outer"] and len(stack["frames"]) == 4


@pytest.mark.parametrize("funcs", ["leaf", "leaf,recurse"])
def test_deep_stack_keeps_its_innermost_frames(tmp_path, funcs):
    (stack,) = stacks(support.profile_unharmed([callers(), "deep"], funcs, tmp_path, env=ALL))
    assert names(stack) == ["recurse"] * 128


def test_library_at_the_addresses_of_an_unloaded_one_has_its_own_tables(tmp_path):
    plugins = [
        support.build("stacks/plugin.c", "-shared", "-fPIC", f"-DFRAME_BYTES={size}")
        for size in (256, 4000)
    ]
    run = support.profile_unharmed([callers(), "plugins", *plugins], "leaf", tmp_path, env=ALL)
    found = stacks(run)
    assert sum(stack["calls"] for stack in found) == 2
    for stack in found:
        assert names(stack)[2:6] == ["outer", "call_back", "plugins", "main"]


@pytest.mark.parametrize("setting, least, most", [("all", 20001, 20001), ("100", 120, 280)])
def test_setting_says_how_many_calls_get_a_stack(tmp_path, setting, least, most):
    env = {"HWPROF_STACKS": setting}
    run = support.profile([callers(), "often"], "one_slow_call", tmp_path, env=env)
    assert least <= sum(stack["calls"] for stack in stacks(run, "one_slow_call")) <= most


def test_duration_takes_the_stacks_of_slow_calls_alone(tmp_path):
    env = {"HWPROF_STACKS": "250ms"}
    run = support.profile([callers(), "often"], "one_slow_call", tmp_path, env=env)
    (stack,) = stacks(run, "one_slow_call")
    assert stack["calls"] == 1 and names(stack)[:2] == ["often", "main"]


def test_missing_or_wrong_tables_end_the_stack(tmp_path):
    if os.uname().machine != "x86_64":
        support.machine_lacks("an x86-64 CPU")
    run = support.profile_unharmed(
        [support.build("stacks/bad_tables.c")], "leaf", tmp_path, env=ALL
    )
    found = {names(stack)[0]: stack for stack in stacks(run)}
    assert names(found["no_table"]) == ["no_table"]
    assert (names(found["wild_table"]), found["wild_table"]["calls"]) == (["wild_table"], 4)
    assert found["circular_table"]["calls"] == 1


def folded(run):
    """Each stack as its names, outermost first, with its calls."""
    options = ["--format", "folded", "--event", "calls", "-o", "-"]
    lines = support.hwprof("export", *options, run.directory, check=True).stdout.splitlines()
    return [(line.rsplit(" ", 1)[0].split(";"), int(line.split()[-1])) for line in lines]


def calls_with_whole_stacks(run):
    """Those whose stack goes on past the program's code, to where a thread begins."""
    return sum(calls for path, calls in folded(run) if re.search("_start|clone|libc", path[0]))


@pytest.mark.parametrize(
    "trial, calls", [("allocator", 1000), ("loader", 1000), ("fork", 4010), ("signals", None)]
)
def test_host_is_unharmed_and_stacks_are_whole(tmp_path, trial, calls):
    run = support.profile_unharmed(
        [support.build("stacks/host.c"), trial], "leaf", tmp_path, env=ALL
    )
    if calls:
        assert calls_with_whole_stacks(run) == calls
    else:
        assert any("handler" in path and "main" in path for path, _ in folded(run))


@pytest.mark.parametrize("flags", [(), ("-Wl,--no-as-needed", "-lunwind")], ids=["", "own"])
def test_no_symbol_or_descriptor_reaches_the_host(tmp_path, flags):
    command = [support.build("stacks/host.c", *flags), "surroundings"]
    without = support.profile(command, "leaf", support.scratch_directory())
    run = support.profile(command, "leaf", tmp_path, env=ALL)
    assert run.stdout == without.stdout
    assert ("unw_backtrace is unknown" in run.stdout) == (not flags)
    assert calls_with_whole_stacks(run) == 1000


@pytest.mark.parametrize("way", ["seccomp", "chroot", "no_descriptors"])
def test_stacks_are_whole_in_a_host_that_cannot_reach_its_monitor(tmp_path, way):
    if way == "chroot" and os.geteuid():
        support.machine_lacks("root")
    run = support.profile([support.build("stacks/cut_off.c"), way], "leaf", tmp_path, env=ALL)
    (stack,) = stacks(run)
    assert run.stdout == "done\n" and run.returncode == 0
    assert names(stack)[0] == "compare" and "main" in names(stack) and names(stack)[-1] == "_start"


def monitor_of(directory):
    """The monitor of the run that records into `directory`, which its HWPROF_RUN names.

    The forks that read unwind tables look the same, but lead no session.
    """
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_monitor = (process / "comm").read_text() == "hwprof-monitor\n"
            if is_monitor and f":{directory}/".encode() in (process / "environ").read_bytes():
                if os.getsid(int(process.name)) == int(process.name):
                    return int(process.name)
    return None


@contextmanager
def signalled_monitor(host, directory, number):
    """Signals the monitor of a host that waits for the test. Yields a pidfd, and then kills it."""
    assert host.stdout.readline() == "ready\n"
    pid = support.wait_for(lambda: monitor_of(directory), "the monitor")
    monitor = os.pidfd_open(pid)
    try:
        if number == signal.SIGSTOP:
            support.suspend(pid)
        else:
            signal.pidfd_send_signal(monitor, number)
        yield monitor
    finally:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(monitor, signal.SIGKILL)
        os.close(monitor)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_stacks_are_whole_whatever_becomes_of_the_monitor(tmp_path, fate):
    command = [*support.preload("leaf", ALL), support.build("stacks/cut_off.c"), "wait"]
    with support.background(command, cwd=tmp_path, **PIPES) as host:
        with signalled_monitor(host, tmp_path, fate):
            assert host.communicate("\n", support.TIMEOUT_S)[0] == "done\n"
    assert calls_with_whole_stacks(support.Run(host.returncode, "", "", tmp_path)) == 1


def test_stack_of_a_signal_handler_passes_through_the_vdso_and_the_plt(tmp_path):
    run = support.profile([support.build("stacks/host.c"), "clock"], "leaf", tmp_path, env=ALL)
    found = stacks(run)
    assert any("vdso" in frame["module"] for stack in found for frame in stack["frames"])
    assert calls_with_whole_stacks(run) == support.function(run.report(), "leaf")["calls"]


def test_host_has_one_libc_and_no_unwinder(tmp_path):
    run = support.profile([support.build("stacks/cut_off.c"), "maps"], "leaf", tmp_path, env=ALL)
    code = [os.path.basename(line) for line in run.stdout.splitlines() if " r-xp " in line]
    libraries = sorted(name for name in code if name.startswith("lib"))
    assert [name for name in libraries if "libgcc_s" not in name] == ["libc.so.6", "libhwprof.so"]
    assert calls_with_whole_stacks(run) == 1


def plugin():
    return support.build("stacks/plugin.c", "-shared", "-fPIC", "-DFRAME_BYTES=256")


def run_with_plugins(directory, way, *plugins):
    command = [support.build("stacks/cut_off.c"), way, *plugins]
    run = support.profile(command, "leaf", directory, env=ALL)
    assert run.stdout == "done\n" and run.returncode == 0
    return run


def test_stack_passes_through_a_library_whose_file_is_gone(tmp_path):
    copy = shutil.copy(plugin(), support.scratch_directory())
    assert calls_with_whole_stacks(run_with_plugins(tmp_path, "deleted", copy)) == 1


def test_stack_passes_through_a_library_that_a_forked_child_loads(tmp_path):
    assert calls_with_whole_stacks(run_with_plugins(tmp_path, "forked", plugin())) == 1


def test_stack_passes_through_a_library_that_is_loaded_after_root_was_dropped(tmp_path):
    if os.geteuid():
        support.machine_lacks("root")
    assert calls_with_whole_stacks(run_with_plugins(tmp_path, "other_user", plugin())) == 1


def test_stack_passes_through_libraries_of_another_namespace(tmp_path):
    larger = support.build("stacks/plugin.c", "-shared", "-fPIC", "-DFRAME_BYTES=4000")
    run = run_with_plugins(tmp_path, "dlmopen", plugin(), larger, plugin())
    assert calls_with_whole_stacks(run) == 3


def test_wait_for_the_monitor_is_not_charged_to_the_call_that_loads_a_library(tmp_path):
    """The test stops the monitor for a second, while the measured call waits for it."""
    program = support.build("stacks/cut_off.c")
    command = [*support.preload("call_through", ALL), program, "wait", plugin()]
    with support.background(command, cwd=tmp_path, **PIPES) as host:
        with signalled_monitor(host, tmp_path, signal.SIGSTOP) as monitor:
            with pytest.raises(subprocess.TimeoutExpired):
                host.communicate("\n", timeout=1)
            signal.pidfd_send_signal(monitor, signal.SIGCONT)
            assert host.wait(support.TIMEOUT_S) == 0
    row = support.function(support.report(tmp_path), "call_through")
    assert row["counters"]["time-ns"]["total"] < 0.5e9


def test_stack_is_marked_as_cut_in_a_library_whose_rules_could_not_be_had(tmp_path):
    run = run_with_plugins(tmp_path, "seccomp", plugin())
    (stack,) = stacks(run)
    assert names(stack)[::2] == ["called_back", "[unknown callers]"]
    assert [path[0] for path, calls in folded(run) if calls] == ["[unknown callers]"]


def test_damaged_tables_cost_only_the_stacks_of_their_own_library(tmp_path):
    sections = support.run(["readelf", "-SW", plugin()]).stdout
    found = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections)
    start, size = int(found[1], 16), int(found[2], 16)
    chance, folder, damaged = random.Random(1), support.scratch_directory(), []
    for index in range(20):
        content = bytearray(plugin().read_bytes())
        for _ in range(8):
            content[start + chance.randrange(size)] = chance.randrange(256)
        damaged.append(folder / f"{index}.so")
        damaged[-1].write_bytes(content)
    found = stacks(run_with_plugins(tmp_path, "load", *damaged, plugin()))
    assert sum(stack["calls"] for stack in found) == 21
    (sound,) = (stack for stack in found if stack["frames"][1]["module"] == str(plugin()))
    assert names(sound)[-1] == "_start"


def test_table_that_crashes_libunwind_leaves_the_monitor_running(tmp_path):
    if os.uname().machine != "x86_64":
        support.machine_lacks("an x86-64 CPU")
    harmful = support.build("stacks/plugin.c", "-shared", "-fPIC", "-DOVERFLOWING_TABLE")
    command = [*support.preload("leaf", ALL), support.build("stacks/cut_off.c"), "wait"]
    with support.background([*command, harmful, plugin()], cwd=tmp_path, **PIPES) as host:
        with signalled_monitor(host, tmp_path, 0) as monitor:
            host.stdin.write("\n")
            host.stdin.flush()
            assert host.stdout.readline() == "done\n"
            assert not select.select([monitor], [], [], 0)[0], "the monitor has ended"
            host.communicate(timeout=support.TIMEOUT_S)
    run = support.Run(host.returncode, "", "", tmp_path)
    assert sorted(names(stack)[-1] for stack in stacks(run)) == ["[unknown callers]", "_start"]
    assert any(f"stacks are cut in '{harmful}'" in text for text in run.report()["warnings"])
