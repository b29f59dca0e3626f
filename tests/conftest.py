"""Slow and long tests run only with --all, which also allows no skip for a missing tool."""

import shutil
import signal

import pytest

pytest.register_assert_rewrite("support")

import exports  # noqa: E402 (it imports support)
import support  # noqa: E402 (its assertions are rewritten only if it is imported afterwards)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the slow tests; fail, never skip")


def keep_ignored_signals_from_children():
    """`nohup` and `&` ignore signals that tests send. An exec resets a handler, but not SIG_IGN."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_configure(config):
    keep_ignored_signals_from_children()
    config.addinivalue_line("markers", "slow: takes long or needs a real program; run by --all")
    config.addinivalue_line("markers", "long: takes seconds; run by --all, and in each build of CI")
    config.addinivalue_line("markers", "whole_build: needs a build with every part in it")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all") or config.getoption("markexpr"):
        return
    left_out = [item for item in items if any(map(item.get_closest_marker, ("slow", "long")))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    result = (yield).get_result()
    if result.when == "call" and result.passed and "tmp_path" in item.fixturenames:
        # Recordings of real programs take gigabytes; only a failed test's are worth keeping.
        directory = item.funcargs["tmp_path"]
        item.addfinalizer(lambda: shutil.rmtree(directory, ignore_errors=True))
    skipped = result.skipped and not hasattr(result, "wasxfail")
    if skipped and item.config.getoption("--all"):
        reason = result.longrepr[2]
        if support.MACHINE_LACKS not in reason:
            result.outcome = "failed"
            result.longrepr = f"{reason} (--all allows no such skip; see scripts/packages/)"


@pytest.fixture(scope="session")
def chromium():
    """One browser for all tests, as it takes seconds to start."""
    with exports.browser() as started:
        yield started


@pytest.fixture
def page(chromium):
    """Whatever a test does, the page asks for nothing but itself and logs no error."""
    yield chromium
    chromium.resize(*exports.WINDOW)
    asked = {url for url in chromium.requests() if not url.startswith("data:")}
    assert asked == {chromium.driver.current_url.partition("#")[0]}
    assert chromium.errors() == []
