"""A busy server is attached to and detached from again and again, and is none the worse.

ATTACH_CYCLES=1000 runs the long version.
"""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import support
from attach_support import changed_files, line_host, status, wait_until_blocked

CYCLES = int(os.environ.get("ATTACH_CYCLES", 25))
FUNCTIONS = ["hash", "mix", "descend", "wait_in_epoll", "wait_for_*", "idle", "main"]


def busy(directory, *arguments):
    return line_host([support.build("attach/busy.cc"), *arguments], directory, greets=False)


def check(host):
    """Waits until each worker has made a round, and returns the counts of errors and EINTRs."""
    rounds = int(host.ask().split()[0])
    support.wait_for(lambda: int(host.ask().split()[0]) > rounds + 1, "the workers")
    return tuple(int(count) for count in host.ask().split()[1:])


def descendants(pid):
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [found for child in map(int, children) for found in (child, *descendants(child))]


def kill_midway(host, arguments, delay_s, kills_injector):
    command = [support.HWPROF, *map(str, arguments)]
    options = {"cwd": host.directory, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, env=support.environment(), **options) as process:
        time.sleep(delay_s)
        for pid in descendants(process.pid)[:2] if kills_injector else []:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        process.kill()
        process.stderr.read()  # until the injector has ended


def run_cycle(host, chance, kills_injector):
    first, second = (",".join(chance.sample(FUNCTIONS, 2)) for _ in range(2))
    steps = [
        ["attach", host.pid, "-f", first, "--ring", "64K"],
        ["attach", host.pid, "-f", second],
        ["detach", host.pid, first],
        ["detach", host.pid],
    ]
    victim = chance.randrange(4 * len(steps))
    took_s = 0.05
    for index, step in enumerate(steps):
        if index == victim:
            kill_midway(host, step, chance.uniform(0, took_s), kills_injector)
            continue
        start = time.monotonic()
        done = host.hwprof(*step, check=False)
        took_s = time.monotonic() - start
        has_nothing_to_do = index > victim and step[0] == "detach" and "cannot" not in done.stderr
        assert done.returncode == 0 or has_nothing_to_do, done.stderr
    host.detach(check=False)
    for recording in host.directory.glob("*.hwp"):
        recording.unlink()


def own_memory_kib(pid):
    """Of what can be written or executed. malloc's arenas reserve more as they like."""
    fields = status(pid)
    return sum(int(fields[field].split()[0]) for field in ("VmData", "VmLib", "VmStk"))


@pytest.mark.long
def test_cycles_leave_a_busy_server_right_and_no_larger(tmp_path):
    chance = random.Random(12)
    with busy(tmp_path, 4) as host:
        check(host)
        sizes = []
        for cycle in range(CYCLES):
            run_cycle(host, chance, kills_injector=False)
            assert check(host) == (0, 0), f"after cycle {cycle}"
            assert not changed_files(host.pid)
            if 5 <= cycle < 10 or cycle >= CYCLES - 5:  # it loads a library and starts threads
                sizes.append(own_memory_kib(host.pid))
        assert min(sizes[-5:]) <= max(sizes[:5])


@pytest.mark.long
def test_the_host_runs_on_when_the_injector_itself_is_killed(tmp_path):
    chance = random.Random(13)
    with busy(tmp_path, 4) as host:
        check(host)
        for cycle in range(CYCLES):
            run_cycle(host, chance, kills_injector=True)
            assert check(host)[0] == 0, f"after cycle {cycle}"
            assert not changed_files(host.pid)


def test_a_process_with_2000_threads_attaches(tmp_path):
    with busy(tmp_path, 2000, "quiet") as host:
        host.ask()
        threads = list(Path(f"/proc/{host.pid}/task").iterdir())
        assert len(threads) == 2004
        for thread in threads:
            support.wait_for(lambda: status(thread.name)["State"][0] == "S")
        host.attach("idle,wait_*")
        host.detach()
        assert host.ask() == "0 0 0"
        idle = support.function(host.report(), "idle")
        assert (idle["calls"], idle["open"]) == (2000, 2000)
        assert not changed_files(host.pid)


def test_a_thread_that_waits_for_its_cpu_gets_time_to_leave_the_probe(tmp_path):
    """The host is nearly always in the probe. When it is woken, it does not preempt its rival."""
    *others, shared = sorted(os.sched_getaffinity(0))
    if not others:
        support.machine_lacks("a second CPU")
    pinned = ["taskset", "-c", shared]
    command = [*pinned, "chrt", "--batch", "0", support.build("attach/counted.c")]
    with support.background([*pinned, "sh", "-c", "while :; do :; done"]):
        with line_host(command, tmp_path) as host:
            print(10**15, file=host.process.stdin, flush=True)
            for _ in range(4):
                host.attach("step,other_step")
                detach = ["taskset", "-c", others[0], support.HWPROF, "detach", host.pid]
                done = support.run(detach, cwd=tmp_path)
                assert done.returncode == 0, done.stderr
                assert not changed_files(host.pid)
            assert host.calls("step") > 0


def test_a_thread_that_spins_in_generated_code_holds_up_no_change(tmp_path):
    with line_host([support.build("attach/generated_spin.c")], tmp_path, greets=False) as host:
        for _ in range(3):
            host.ask()
            wait_until_blocked(host.pid)
            host.attach("step")
            host.ask()
            wait_until_blocked(host.pid)
            host.detach()
        assert host.calls("step") == 3
