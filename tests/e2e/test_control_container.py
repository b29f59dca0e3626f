"""A process in a pid namespace of its own, commanded from outside."""

from pathlib import Path

import support
from live_support import host, total


def test_a_window_of_a_process_in_a_container(tmp_path):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    if support.run([*container, "true"]).returncode != 0:
        support.machine_lacks("the right to make a pid namespace")
    with host(tmp_path, prefix=container) as app:
        app.pid = int(Path(f"/proc/{app.pid}/task/{app.pid}/children").read_text())
        app.recording = tmp_path / "hwprof.1.hwp"
        app.do("settle")
        app.do("tell", 100)
        assert f"(pid {app.pid})" in support.hwprof("reset", app.recording, check=True).stdout
        app.do("tell", 20)
        app.command("stop")
        row = app.row("resident")
        app.end()
    assert (row["calls"], total(row, "allocs")) == (1, 20)
    assert 19e6 <= total(row, "cpu-time-ns") < 100e6
