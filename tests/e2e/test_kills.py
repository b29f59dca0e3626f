"""SIGKILL at any moment, start-up included, leaves a recording with every finished call in it.

In a quarter of the runs the monitor is killed first."""

import os
import random
import signal
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import support
import synthetic

LEDGER = struct.Struct("4Q")


def kill_once(directory, chance):
    """Returns whether the program had made calls by then."""
    ledger = directory / "ledger"
    ledger.write_bytes(bytes(LEDGER.size))
    library = support.preload("::outer,::inner", {"HWPROF_RING": chance.choice(["64K", "64M"])})
    command = [*library, support.build("kills/busy.c"), ledger]
    run_id = f"{int.from_bytes(os.urandom(8), 'little') | 1:016x}"
    options = {"env": {"HWPROF_RUN": f"+{run_id}:{directory}/"}, "stderr": subprocess.DEVNULL}
    with support.background(command, cwd=directory, **options) as process:
        if chance.random() < 0.75:
            support.wait_for(lambda: any(ledger.read_bytes()), "the first call")
        if chance.random() < 0.25:
            for monitor in support.monitors(run_id):
                os.kill(monitor, signal.SIGKILL)
        time.sleep(chance.uniform(0, 0.03))
    assert process.returncode == -signal.SIGKILL

    counts = LEDGER.unpack(ledger.read_bytes())
    recordings = list(directory.glob("*.hwp"))
    if not recordings:
        assert not any(counts)
        return False
    with open(recordings[0], "rb") as file:
        header = synthetic.Header.from_buffer_copy(file.read(4096))
    assert recordings[0].stat().st_size <= 2 * header.used + (1 << 20)
    report = support.report(*recordings)
    rows = {row["symbol"]: row for row in report["functions"]}
    for name, begun, returned in zip(("outer", "inner"), counts[:2], counts[2:]):
        row = rows.get(name, {"calls": 0, "open": 0, "measured": 0})
        assert returned <= row["calls"] - row["open"] <= row["calls"] <= begun, name
        assert row["measured"] >= returned, name
    assert report["ring"]["records"] + report["ring"]["overwritten"] >= sum(counts[2:])
    recordings[0].unlink()
    return any(counts)


@pytest.mark.parametrize("kills", [20, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_finished_call_is_missing_after_sigkill(tmp_path, kills):
    chance = random.Random(kills)
    assert sum(kill_once(tmp_path, chance) for _ in range(kills)) >= kills // 2


def test_a_monitor_that_is_killed_at_the_start_is_replaced(tmp_path):
    """It is caught as it waits for selectors from a pipe."""
    selectors = tmp_path / "selectors"
    os.mkfifo(selectors)
    run_id = f"{int.from_bytes(os.urandom(8), 'little') | 1:016x}"
    command = [*support.preload(f"@{selectors}"), support.build("hosts/frugal.c")]
    options = {"env": {"HWPROF_RUN": f"+{run_id}:{tmp_path}/"}, "stdout": subprocess.PIPE}

    def find_reader():
        for pid in support.monitors(run_id):
            for link in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(FileNotFoundError):  # a monitor that starts closes many
                    if os.readlink(link) == str(selectors):
                        return pid
        return None

    with open(selectors, "rb+", 0), support.background(command, **options) as process:
        monitor = support.wait_for(find_reader, "the monitor to read the pipe")
        selectors.unlink()
        selectors.write_text("work")
        os.kill(monitor, signal.SIGKILL)
        assert process.stdout.read() == "done\n"
    assert support.function(support.report(*tmp_path.glob("*.hwp")), "work")["calls"] == 1000
