"""Windows on nginx and PostgreSQL, whose launchers daemonize and whose masters fork, and on
MariaDB, which changes its user."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import servers
import support

pytestmark = pytest.mark.slow


def calls(name, *targets):
    return support.function(support.report(*targets), name)["calls"]


def command(verb, server):
    return support.hwprof(verb, server.pid, check=True).stdout


def wait_for_returns(web):
    """nginx answers and logs inside the call, and one that is open at a reset counts after it."""
    support.wait_for(
        lambda: not any(row["open"] for row in support.report(web.pid)["functions"]),
        "the last call's return",
    )


@pytest.mark.parametrize("paused", [0, 1])
def test_a_window_on_nginx_has_exactly_its_requests_across_a_reload(tmp_path, paused):
    function = servers.Nginx.REQUEST_FUNCTION
    settings = {"HWPROF_OUTPUT": f"{tmp_path}/", "HWPROF_PAUSED": paused}
    with servers.nginx(support.preload(function, settings)) as web:
        web.load(1)
        web.reload()
        web.request(5)
        wait_for_returns(web)
        command("reset", web)
        command("start", web)
        web.request(10)
        web.reload()
        web.request(32)
        command("stop", web)
        web.request(7)
        web.reload()
        web.request(7)
        assert calls(function, web.pid) == 42
        command("start", web)
        web.request(8)
        assert calls(function, web.pid) == 50
    assert calls(function, tmp_path) == 50


def test_no_request_of_wrk_is_lost_in_a_reload_under_record(tmp_path):
    function = servers.Nginx.REQUEST_FUNCTION
    record = [support.HWPROF, "record", "-f", function, "-o", tmp_path, "--"]
    with servers.nginx(record, workers=1) as web, ThreadPoolExecutor() as pool:
        assert f"'hwprof report {web.pid}'" in web.launcher_output
        web.request(5)
        support.wait_for(lambda: web.logged_requests() == 5, "the log")
        wait_for_returns(web)
        assert command("reset", web) == f"1 process under pid {web.pid}: reset\n"
        load = pool.submit(web.load, 1)
        support.wait_for(lambda: web.logged_requests() > 5, "the load")
        web.reload()
        answers = load.result()
    assert calls(function, tmp_path) == web.logged_requests() - 5 >= answers > 0


@pytest.mark.parametrize("way", ["record", "preload"])
def test_a_window_on_the_postmaster_has_the_executions_of_pg_stat_statements(tmp_path, way):
    function = servers.Postgres.EXECUTOR_FUNCTION
    record = [support.HWPROF, "record", "-f", function, "-o", tmp_path, "--"]
    preload = support.preload(function, {"HWPROF_OUTPUT": f"{tmp_path}/"})
    with servers.postgres(record if way == "record" else preload) as database:
        assert (f"'hwprof report {database.pid}'" in database.launcher_output) == (way == "record")
        database.pgbench(10)
        before = database.executions()
        command("reset", database)
        database.pgbench(50)
        command("stop", database)
        executions = database.executions() - before
        database.pgbench(10)
        assert calls(function, database.pid) == executions == 200
    assert calls(function, tmp_path) == executions


def test_a_window_on_mariadb_has_its_own_count_of_selects(tmp_path):
    function = servers.MariaDB.SELECT_FUNCTION
    with servers.mariadb(support.preload(function, {"HWPROF_OUTPUT": f"{tmp_path}/"})) as database:
        database.select(20)
        before = database.selects()
        command("reset", database)
        database.select(150)
        command("stop", database)
        selects = database.selects() - before
        database.select(20)
        assert calls(function, database.pid) == selects == 150
