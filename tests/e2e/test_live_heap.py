"""The sampled heap, against heaps of known sizes, heaptrack, and Go's own heap profile."""

import gzip
import json
import re
import shutil
import signal
import struct
import sys
import time
from pathlib import Path

import attach_support
import go_support
import live_support
import pytest
import support
from test_heap import ALLOCATORS, OTHERS, library_of

MIB = 1 << 20
GOS = ["debian", *(pytest.param(go, marks=pytest.mark.slow) for go in ("oldest", "current"))]


def program():
    return support.build("heap/live.cc", "-std=c++17")


def heap(*arguments):
    return json.loads(support.hwprof("heap", "--format", "json", *arguments, check=True).stdout)


def total(found, function, figure="live_bytes"):
    """Of the stacks that pass through the function."""
    return sum(site[figure] for site in found["sites"] if function in site["stack"])


def about(expected):
    """Five standard deviations of an estimate that rests on the usual number of samples."""
    return pytest.approx(expected, rel=0.12)


def preloaded(directory, *arguments, funcs=None, **env):
    run = support.profile([program(), *arguments], funcs, directory, env={"HWPROF_HEAP": 1} | env)
    assert run.returncode == 0, run.stderr
    return run


def record(directory, *arguments):
    return support.hwprof("record", "--heap", *arguments, cwd=directory, check=True)


@pytest.mark.parametrize("allocator", ["glibc", *OTHERS, "mimalloc"])
def test_a_small_heap_is_exact_in_every_form_of_allocation(tmp_path, allocator):
    libraries = f"{library_of(allocator)} " if ALLOCATORS[allocator] else ""
    preloaded(tmp_path, LD_PRELOAD=f"{libraries}{support.LIBRARY}")
    found = heap(tmp_path)
    assert not found["estimated"] and "live_bound" not in found
    assert total(found, "keeps_each_form") == 1 + 2 + 4 + 8 + 16 + 32 + 256 + 512
    assert total(found, "keeps_each_form", "live_blocks") == 8
    assert total(found, "frees_each_form") == 0
    assert total(found, "frees_each_form", "alloc_bytes") == 4 * 1000 + 200000 + 256
    assert total(found, "frees_each_form", "peak_bytes") == 200000
    (vector,) = [site for site in found["sites"] if site["live_bytes"] == 4000]
    assert "::reserve" in vector["stack"][0] and vector["stack"][1] == "grows_a_vector"


@pytest.mark.parametrize("funcs", [None, "make_block"])
def test_a_small_leak_is_told_from_the_blocks_that_a_busy_caller_frees(tmp_path, funcs):
    run = preloaded(tmp_path, "leak", funcs=funcs, HWPROF_RING=0)
    found = heap(tmp_path)
    assert total(found, "frees_its_block") == 0
    assert total(found, "frees_its_block", "alloc_bytes") == about(100e6)
    assert total(found, "leaks_its_block") == about(100e3)
    (site,) = [site for site in found["sites"] if "calls_inlined" in site["stack"]]
    assert site["stack"][:2] == ["inlined_maker", "calls_inlined"]
    assert site["frames"][0]["inlined"] and site["frames"][0]["file"].endswith("live.cc")
    assert found["peak_bytes"] == pytest.approx(found["live_bytes"], rel=0.02)
    if funcs:
        assert support.function(run.report(), "make_block")["calls"] == 1001000


@pytest.mark.parametrize("flags", [(), ("-static-pie",)], ids=["preloaded", "injected"])
@pytest.mark.parametrize("stack", ["main", "thread"])
def test_a_small_leak_is_exact_when_its_wrappers_frame_crosses_a_page_end(tmp_path, stack, flags):
    record(tmp_path, "--", support.build("heap/page_end.c", *flags), stack)
    found = heap(tmp_path)
    assert total(found, "leaks_its_block") == 300 * 100
    assert total(found, "frees_its_block", "alloc_bytes") == about(30e6)


def test_nothing_is_read_above_the_top_of_a_fibers_stack(tmp_path):
    command = [support.build("heap/page_end.c"), "fiber"]
    run = support.profile_unharmed(command, None, tmp_path, env={"HWPROF_HEAP": 1})
    assert run.returncode == 0 and total(heap(tmp_path), "make_block", "alloc_bytes") > 0


def test_the_peak_has_blocks_that_another_thread_has_freed_since(tmp_path):
    shutil.copy(program(), tmp_path / "gone")
    text = record(tmp_path, "-o", "peak.hwp", "--", "./gone", "peak").stderr
    assert "At the peak" in text and "holds_for_a_while at live.cc" in text and "~" in text
    (tmp_path / "gone").unlink()
    now, peak = heap(tmp_path / "peak.hwp"), heap("--at", "peak", tmp_path / "peak.hwp")
    assert now["estimated"] and now["live_margin"] > 0
    assert (now["live_bytes"], now["peak_bytes"]) == (about(5e6), about(40e6))
    assert total(now, "holds_for_a_while") == total(now, "leaks_its_block", "peak_bytes") == 0
    assert peak["sites"][0]["stack"][0] == "holds_for_a_while"
    assert peak["sites"][0]["live_blocks"] == about(400000)


def test_threads_that_allocate_at_once_lose_no_block(tmp_path):
    preloaded(tmp_path, "many")
    found = heap(tmp_path)
    assert total(found, "holds_for_a_while") == about(48 * MIB)
    assert total(found, "leaks_its_block") == about(300e3)
    assert total(found, "frees_its_block") == 0


@pytest.mark.parametrize("children", [1, 12])
def test_inherited_blocks_count_once_also_when_children_are_folded(tmp_path, children):
    record(tmp_path, "--keep-ended", "1", "--", program(), "forks", children)
    found = heap(tmp_path)
    assert found["processes"] == 1 + children and found["peak_bound"] == "lower"
    assert total(found, "holds_for_a_while") == 1000000
    assert total(found, "calls_inlined") == 3000 * children
    if children == 1:
        alone = [total(heap(path), "holds_for_a_while") for path in tmp_path.glob("*.hwp")]
        assert sorted(alone) == [600000, 1000000]


def test_a_live_process_has_its_heap_in_saves_windows_and_after_a_reset(tmp_path):
    command = [*support.preload(None, {"HWPROF_HEAP": 1}), program(), "obey"]
    with attach_support.line_host(command, tmp_path) as host:
        host.ask("hold")
        host.hwprof("save", host.pid, "-o", "saves/held.hwp")
        host.ask("free")
        host.ask("leak")
        assert total(heap(tmp_path / "saves/held.hwp"), "holds_for_a_while") == 1000000
        assert total(heap(host.pid), "holds_for_a_while", "peak_bytes") == 1000000
        leaks = f"echo leak >/proc/{host.pid}/fd/0; head -n1 /proc/{host.pid}/fd/1"
        host.hwprof("record", "-p", host.pid, "-o", "saves/window.hwp", "--", "sh", "-c", leaks)
        window = heap(tmp_path / "saves/window.hwp")
        figures = ("earlier_bytes", "alloc_bytes", "live_bytes")
        assert [total(window, "leaks_its_block", key) for key in figures] == [10000, 10000, 20000]
        assert window["peak_bound"] == "lower"
        host.hwprof("reset", host.pid)
        assert heap(host.pid)["alloc_bytes"] == 0
        host.ask("leak")
        found = heap(host.pid)
        assert (found["alloc_bytes"], total(found, "leaks_its_block")) == (10000, 30000)
        assert found["peak_bytes"] == found["live_bytes"]


def test_after_an_attach_the_heap_is_a_lower_bound(tmp_path):
    with attach_support.line_host([program(), "obey"], tmp_path) as host:
        host.ask("hold")
        assert "sampling the heap" in host.hwprof("attach", host.pid, "--heap").stdout
        host.ask("free")
        host.ask("leak")
        found = heap(host.pid)
        assert (found["live_bytes"], found["live_bound"]) == (10000, "lower")
        assert found["sites"][0]["stack"][:2] == ["make_block", "leaks_its_block"]
        host.detach()
        host.ask("leak")
        assert heap(tmp_path)["live_bytes"] == 10000


def test_serve_finds_the_heap_of_a_later_attach(tmp_path):
    with attach_support.line_host([program(), "obey"], tmp_path) as host:
        with live_support.server(host.pid) as server:
            status, body = server.ask("/debug/pprof/heap")
            assert status == 404 and b"attach PID --heap" in body
            host.hwprof("attach", host.pid, "--heap")
            host.ask("leak")
            assert b"leaks_its_block" in gzip.decompress(server.get("/debug/pprof/heap"))


def test_a_killed_process_was_recorded_at_least_until_its_peak(tmp_path):
    command = [*support.preload(None, {"HWPROF_HEAP": 1}), program(), "obey"]
    with attach_support.line_host(command, tmp_path) as host:
        time.sleep(0.05)
        host.ask("hold")
        host.process.kill()
        host.process.wait()
    assert support.report(tmp_path)["duration_ns"] > 40_000_000


def test_of_two_attaches_only_the_later_says_what_is_in_use(tmp_path):
    with attach_support.line_host([program(), "obey"], tmp_path) as host:
        for _ in range(2):
            host.hwprof("attach", host.pid, "--heap")
            host.ask("leak")
            host.detach()
    found = heap(tmp_path)
    assert (found["processes"], found["live_bytes"]) == (1, 10000)
    assert total(found, "leaks_its_block", "alloc_bytes") == 20000


def test_a_recording_without_a_heap_says_how_to_get_one(tmp_path):
    support.profile([program()], "main", tmp_path)
    assert "--heap" in live_support.refusal("heap", tmp_path)


def test_stacks_under_a_heap_event_are_ranked_by_it(tmp_path):
    env = {"HWPROF_EVENTS": "allocs,alloc-bytes", "HWPROF_STACKS": "all"}
    support.profile([program(), "ranks"], "make_block", tmp_path, env=env)
    for options, first in ([], "asks_for_much"), (["-e", "allocs"], "leaks_its_block"):
        text = support.hwprof("report", *options, tmp_path, check=True).stdout
        assert re.search(r", from\n\s+(\w+)", text)[1] == first


@pytest.mark.slow
def test_live_and_peak_bytes_agree_with_heaptrack(tmp_path):
    # It exits without the interpreter's cleanup, so that a real heap is left.
    script = "import ctypes; a = [str(i) * 9 for i in range(400000)]; del a[99999:]; "
    command = [sys.executable, "-c", script + "ctypes.CDLL(None).exit(0)"]
    env = {"PYTHONMALLOC": "malloc"}
    support.run([support.need("heaptrack"), "-o", "theirs", *command], cwd=tmp_path, env=env)
    (theirs,) = tmp_path.glob("theirs.*")
    text = support.run(["heaptrack_print", "-p0", "-a0", "-T0", theirs], check=True).stdout
    support.hwprof("record", "--heap", "--", *command, cwd=tmp_path, env=env, check=True)
    found = heap(tmp_path)
    for key, label in ("peak_bytes", "peak heap memory consumption"), ("live_bytes", "leaked"):
        megabytes = float(re.search(label + r": ([\d.]+)M", text)[1])
        assert found[key] == pytest.approx(megabytes * 1e6, rel=0.1)


# ---- Go ----


def stripped_keeper(go):
    return go_support.build("heap/keeper.go", "-ldflags=-s -w", go=go, CGO_ENABLED="0")


@pytest.mark.parametrize("go", GOS)
def test_a_stripped_go_program_without_pprof_is_recorded_from_start_to_exit(tmp_path, go):
    record(tmp_path, "-o", "go.hwp", "--", stripped_keeper(go))
    assert [path.name for path in tmp_path.glob("*.hwp")] == ["go.hwp"]
    found = heap(tmp_path / "go.hwp")
    assert found["sites"][0]["stack"][:3] == ["main.inlinedMaker", "main.keepsBlocks", "main.work"]
    assert total(found, "main.keepsBlocks") == pytest.approx(129 * MIB, rel=0.3)
    assert total(found, "main.dropsBlocks", "alloc_bytes") == pytest.approx(128 * MIB, rel=0.3)
    assert total(found, "main.dropsBlocks") < MIB and found["processes"] == 1


@pytest.mark.parametrize("go", GOS)
def test_the_live_bytes_of_a_go_program_are_those_of_its_own_profile(tmp_path, go):
    with_profile = support.PROGRAMS / "heap/own_profile.go"
    keeper = go_support.build("heap/keeper.go", with_profile, go=go, CGO_ENABLED="0")
    with attach_support.line_host([keeper, "obey"], tmp_path) as host:
        host.ask("work")
        host.process.send_signal(signal.SIGUSR1)
        own = int(host.process.stdout.readline())
        found = heap(host.pid)
    assert found["live_bytes"] == pytest.approx(own, rel=0.01) and "live_bound" not in found


@go_support.ONLY_WHERE_MEASURED
def test_measuring_go_functions_casts_no_doubt_on_the_heap(tmp_path):
    keeper = go_support.build("heap/keeper.go", support.PROGRAMS / "heap/c_blocks.go")
    record(tmp_path, "-f", "main.work", "-e", "allocs,frees", "--", keeper)
    found = heap(tmp_path)
    assert total(found, "keeps_c_block") == 5000 and total(found, "main.keepsBlocks") > 0
    assert not any("not seen" in note for note in found["notes"])
    assert found["peak_bound"] != "neither"
    counters = support.function(support.report(tmp_path), "main.work")["counters"]
    assert counters["frees"]["bound"] == "lower"


def test_an_earlier_recording_is_not_added_to_a_running_go_programs_heap(tmp_path):
    with_profile = support.PROGRAMS / "heap/own_profile.go"
    keeper = go_support.build("heap/keeper.go", with_profile, go="debian", CGO_ENABLED="0")
    with attach_support.line_host([keeper, "obey"], tmp_path) as host:
        host.ask("work")
        alone = total(heap(host.pid), "main.keepsBlocks")
        record(tmp_path, "-p", host.pid, "--", "true")
        found = json.loads(host.hwprof("heap", "--format", "json", host.pid).stdout)
    assert (found["processes"], total(found, "main.keepsBlocks")) == (1, alone)


def test_record_can_fork_while_it_follows_a_heap(tmp_path):
    """A sanitizer's allocator does nothing for a fork, so there a lock that was held would show."""
    keeper = go_support.build("heap/keeper.go", CGO_ENABLED="0")
    with attach_support.line_host([keeper, "obey"], tmp_path) as host:
        for _ in range(10):
            assert "recorded" in record(tmp_path, "-p", host.pid, "--", "true").stderr


@pytest.mark.slow
@pytest.mark.parametrize("language", ["c++", "go"])
def test_pprof_opens_a_served_heap_on_the_space_in_use(tmp_path, language):
    command, order, leader = [stripped_keeper("debian"), "obey"], "work", "main.inlinedMaker"
    if language == "c++":
        command = [*support.preload(None, {"HWPROF_HEAP": 1}), program(), "obey"]
        order, leader = "hold", "holds_for_a_while"
    with attach_support.line_host(command, tmp_path) as host:
        with live_support.server(host.pid) as server:
            host.ask(order)
            for route, opens_on in ("heap", "inuse_space"), ("allocs", "alloc_space"):
                pprof = ["go", "tool", "pprof", "-top", f"{server.url}/debug/pprof/{route}"]
                top = support.run(pprof, env={"PPROF_TMPDIR": tmp_path}, check=True).stdout
                assert f"Type: {opens_on}" in top and leader in top


def test_a_go_programs_profile_is_switched_off_again_even_if_hwprof_is_killed(tmp_path):
    keeper = go_support.build("heap/keeper.go", CGO_ENABLED="0")
    symbols = support.run(["nm", keeper], check=True).stdout
    address = int(re.search(r"(\w+) . runtime.MemProfileRate\n", symbols)[1], 16)
    with attach_support.line_host([keeper, "obey"], tmp_path) as host:

        def rate():
            with Path(f"/proc/{host.pid}/mem").open("rb", buffering=0) as memory:
                memory.seek(address)
                return struct.unpack("q", memory.read(8))[0]

        with support.background([support.HWPROF, "heap", "-d", "100", host.pid]) as watcher:
            support.wait_for(rate, "the profile to be switched on")
            host.ask("work")
            found = heap(host.pid)
            watcher.kill()
        support.wait_for(lambda: not rate(), "the profile to be switched off")
    assert found["live_bound"] == "lower" and total(found, "main.keepsBlocks") == about(129 * MIB)


def test_an_unknown_release_of_go_is_refused_by_name(tmp_path):
    later = tmp_path / "later"
    later.write_bytes(re.sub(rb"go1\.\d\d", b"go1.99", stripped_keeper("debian").read_bytes()))
    later.chmod(0o755)
    with attach_support.line_host([later, "obey"], tmp_path) as host:
        done = host.hwprof("heap", host.pid, check=False)
    assert done.returncode == 2 and "go1.99" in done.stderr
