"""A busy recording is light on the disk, and its small default ring still serves every thread."""

import pytest
import support

MIB = 1 << 20
CHUNK = 4096
RING = 3584 << 10


def bursts(directory, count, calls, between, **settings):
    """Returns the run, and the figures that the program printed."""
    command = [support.build("reader/bursts.c"), count, calls, between]
    env = {f"HWPROF_{name}": value for name, value in settings.items()}
    run = support.profile(command, "step", directory, env={"HWPROF_EVENTS": "time-ns", **env})
    assert run.returncode == 0, run.stderr
    return run, {name: int(value) for name, value in map(str.split, run.stdout.splitlines())}


def test_a_default_ring_that_wraps_is_small_and_holds_the_latest_calls(tmp_path):
    run, _ = bursts(tmp_path, 1, 2_000_000, "nothing")
    ring = run.report()["ring"]
    assert ring["records"] + ring["overwritten"] == 2_000_000
    assert RING / 16 < ring["records"] < RING / 14
    assert run.recordings[0].stat().st_size < 6 * MIB


def test_a_ring_of_a_given_size_takes_no_more(tmp_path):
    run, _ = bursts(tmp_path, 1, 1_000_000, "nothing", RING="3M")
    assert run.recordings[0].stat().st_size < 3 * MIB + MIB // 4


@pytest.mark.parametrize("ring", ["", "2M"])
def test_evicted_pages_are_not_read_back_one_at_a_time(tmp_path, ring):
    run, counted = bursts(tmp_path, 2, 600_000, "evict", RING=ring)
    assert support.function(run.report(), "step")["measured"] == 1_200_000
    assert counted["reads"] < 2 * MIB / CHUNK / 2


def test_idle_threads_leave_a_busy_one_room_in_the_default_ring(tmp_path):
    threads = RING // CHUNK + 100
    run = support.profile([support.build("reader/idlers.c"), threads, 10_000], "step", tmp_path)
    assert run.report()["ring"] == {"records": threads + 10_000, "overwritten": 0}
