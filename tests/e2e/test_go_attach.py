"""A busy Go program is attached to and detached from, and is none the worse.

ATTACH_CYCLES=200 runs the long version.
"""

import json
import os
import random

import go_support
import pytest
import support
from attach_support import changed_files, line_host
from go_support import errors_after_a_round

pytestmark = [pytest.mark.slow, go_support.ONLY_WHERE_MEASURED]

CYCLES = int(os.environ.get("ATTACH_CYCLES", 4))
SELECTORS = ["main.spin", "main.countDown", "main.mix,main.tiny", "main.*", "sync.*", "syscall.*"]


def busy(*flags, go="current"):
    return go_support.build("go_hosts/busy.go", *flags, go=go)


@pytest.mark.parametrize(
    "go, flags",
    [
        ("current", []),
        ("current", ["-buildmode=pie"]),
        ("debian", ["-ldflags=-linkmode=external"]),
        ("oldest", ["-ldflags=-s"]),
    ],
    ids=["static", "pie", "cgo", "stripped"],
)
def test_cycles_leave_preempted_goroutines_right_and_the_code_as_it_was(tmp_path, go, flags):
    chance = random.Random(14)
    with line_host([busy(*flags, go=go)], tmp_path) as host:
        for cycle in range(CYCLES):
            first, second = chance.sample(SELECTORS, 2)
            host.attach(f"main.step,{first}", "--ring", "64K")
            host.attach(second)
            host.ask("steps")
            host.detach(first)
            host.detach()
            assert errors_after_a_round(host) == (0, 0), f"after cycle {cycle}"
            assert not changed_files(host.pid)
            assert host.calls("main.step") == 1000
            for recording in tmp_path.glob("*.hwp"):
                recording.unlink()


@pytest.mark.parametrize("options", [[], ["--budget", "0.1%"]], ids=["usual", "budget"])
def test_calls_that_were_open_at_the_attach_are_counted_once_and_marked(tmp_path, options):
    with line_host([busy(), "quiet"], tmp_path) as host:
        host.ask("hold")
        host.attach("main.held", *options)
        text = support.hwprof("report", host.pid, check=True).stdout
        assert "open since before the attach" in " ".join(text.split())
        host.ask("hold")
        host.ask("free")
        host.ask("hold")
        host.detach()
        assert host.ask("free") == "0 0 0"
        row = support.function(host.report(), "main.held")
        assert (row["calls"], row["unwound"]) == (150, 0)
        assert row["open"] == 50 or options
        assert row["counters"]["time-ns"]["bound"] == "lower"
        assert "begun before the attach" in row["reason"]


def test_an_attach_keeps_arguments_and_results(tmp_path):
    with line_host([busy(go="debian"), "quiet"], tmp_path) as host:
        host.hwprof("attach", host.pid, "--arg", "main.step:arg1,retval")
        host.ask("steps")
        listing = host.hwprof("slowest", "main.step", host.pid, "--format", "json").stdout
        values = [call["args"] for call in json.loads(listing)["calls"]]
        assert len(values) == 10
        assert all(int(value["retval"]) == int(value["arg1"]) + 1 for value in values)
        host.detach()
        assert host.ask("steps") == "0 0 0"
        assert not changed_files(host.pid)


def test_a_second_attach_only_counts_the_calls_that_the_first_left_open(tmp_path):
    with line_host([busy(), "quiet"], tmp_path) as host:
        host.attach("main.held")
        host.ask("hold")
        host.detach()
        next(tmp_path.glob("*.hwp")).unlink()
        host.attach("main.held")
        host.ask("hold")
        assert host.ask("free") == "0 0 0"
        row = support.function(host.report(), "main.held")
        assert (row["calls"], row["measured"], row["unwound"]) == (100, 50, 0)


@pytest.mark.parametrize("flags", ["-buildmode=pie", "-ldflags=-linkmode=external"])
def test_the_selection_of_a_preloaded_program_changes(tmp_path, flags):
    with line_host([*support.preload("main.spin"), busy(flags, go="debian")], tmp_path) as host:
        host.attach("main.*")
        host.ask("steps")
        host.detach("main.*")
        host.ask("steps")
        assert errors_after_a_round(host) == (0, 0)
        assert host.calls("main.step") == 1000
