"""Prometheus and etcd serve as they do bare, with every function outside Go's runtime measured.

ATTACH_CYCLES=200 runs the long version.
"""

import json
import os

import attach_support
import go_servers
import go_support
import pytest
import support

pytestmark = [pytest.mark.slow, go_support.ONLY_WHERE_MEASURED]

CYCLES = int(os.environ.get("ATTACH_CYCLES", 2))
SERVERS = [go_servers.Prometheus, go_servers.Etcd]


def everything_in(kind):
    return f"*@{kind.PROGRAM}"


def handler_row(report, kind):
    rows = [row for row in report["functions"] if row["name"].endswith(kind.HANDLER)]
    assert len(rows) == 1
    return rows[0]


@pytest.mark.parametrize("kind", SERVERS)
def test_handlers_count_as_the_server_does_while_it_profiles_itself(kind):
    with go_servers.running(kind, support.preload(everything_in(kind))) as server:
        with server.profiling_itself():
            server.request(300)
        row = handler_row(support.report(server.pid), kind)
        assert row["calls"] == row["measured"] == server.handled() == 300


@pytest.mark.parametrize("kind", SERVERS)
def test_all_but_one_in_a_thousand_compiled_functions_can_be_measured(kind):
    words = ["list", "--format", "json", support.need(kind.PROGRAM), everything_in(kind)]
    functions = json.loads(support.hwprof(*words, check=True).stdout)["functions"]
    measured = [function for function in functions if function["patchable"]]
    measured = [function for function in measured if not function["entry_only"]]
    assert len(measured) >= 0.999 * len(functions) > 20000


@pytest.mark.parametrize("kind", SERVERS)
def test_cycles_under_load_leave_a_server_right_and_its_code_as_it_was(kind, tmp_path):
    attach_support.require_the_right_to_trace()
    with go_servers.running(kind) as server:
        with server.loaded() as answered, server.profiling_itself():
            for cycle in range(CYCLES):
                selectors = "net/http.*," + kind.HANDLER if cycle % 10 else everything_in(kind)
                support.hwprof("attach", server.pid, "-f", selectors, cwd=tmp_path, check=True)
                before = answered[0]
                support.wait_for(lambda: answered[0] > before + 40, "the load")
                support.hwprof("detach", server.pid, cwd=tmp_path, check=True)
                recording = next(tmp_path.glob("*.hwp"))
                assert handler_row(support.report(recording), kind)["measured"] >= 40
                recording.unlink()
        assert not attach_support.changed_files(server.pid)
        assert server.handled() == answered[0]
