"""hwprof serve goes on serving, whatever its clients do."""

import gzip
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import support
from live_support import host, server


@pytest.fixture
def serving(tmp_path):
    with host(tmp_path) as app, server("--allow-host", "profiles.test", app.pid) as running:
        app.do("pace", 100)
        yield running
        app.end()


def connect(serving):
    return socket.create_connection(serving.address, timeout=support.TIMEOUT_S)


def status_of(serving, request):
    """None when the server only hangs up."""
    with connect(serving) as client, suppress(ConnectionError):
        client.sendall(request)
        reply = client.recv(100)
        return int(reply.split()[1]) if reply else None
    return None


def test_only_its_own_names_are_answered(serving):
    port = serving.address[1]
    for name in ("localhost", f"LOCALHOST:{port}", f"[::1]:{port}", "127.0.0.1", "profiles.test"):
        assert serving.ask("/metrics", headers={"Host": name})[0] == 200, name
    for name in ("other.test", "localhost.other.test", "127.0.0.1.other.test", "localhost:1@a", ""):
        status, body = serving.ask("/metrics", headers={"Host": name})
        assert status == 403 and b"--allow-host" in body, name


def test_it_only_reads(serving):
    for method in ("POST", "PUT", "DELETE"):
        assert serving.ask("/metrics", method=method)[0] == 405
    assert serving.ask("/metrics", method="HEAD") == (200, b"")
    assert serving.ask("/../obedient.c")[0] == 404


def test_malformed_and_oversized_requests_are_refused(serving):
    start = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n"
    for request in [
        b"nonsense\r\n\r\n",
        bytes(range(256)) + b"\r\n\r\n",
        b"GET /metrics HTTP/9.9\r\n\r\n",
        b"GET /x%00%ff%zz HTTP/1.0\r\n\r\n",
        start + b"no colon\r\n\r\n",
        start + b"Content-Length: -5\r\n\r\n",
        start + b"Content-Length: 99999999999\r\n\r\n",
        start + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        start + b"X: " + b"x" * 1_000_000 + b"\r\n\r\n",
        start + b"X: x\r\n" * 100_000 + b"\r\n",
        b"GET /" + b"x" * 1_000_000 + b" HTTP/1.1\r\n\r\n",
    ]:
        assert (status_of(serving, request) or 400) >= 400, request[:80]
        assert serving.sample("hwprof_process_running") == 1


def test_fifty_requests_at_once_are_all_answered(serving):
    paths = ["/debug/pprof/profile?seconds=1"] * 50 + ["/metrics"] * 50
    paths += ["/", "/debug/pprof/allocs"] * 7  # up to the limit of 64 profiles
    with ThreadPoolExecutor(len(paths)) as pool:
        bodies = list(pool.map(serving.get, paths))
    assert all(b"tick" in gzip.decompress(body) for body in bodies[:50])


def test_windows_are_bounded_and_end_when_their_clients_leave(serving):
    with ExitStack() as clients:
        waiting = [clients.enter_context(connect(serving)) for _ in range(65)]
        for client in waiting:
            client.sendall(b"GET /debug/pprof/profile?seconds=300 HTTP/1.0\r\n\r\n")
        (refused,) = select.select(waiting, [], [], support.TIMEOUT_S)[0]
        assert b" 503 " in refused.recv(100)
        serving.get("/metrics")
    support.wait_for(lambda: serving.ask("/")[0] == 200, "the windows to end")


def test_it_ends_cleanly_in_the_middle_of_a_window(tmp_path):
    with ExitStack() as clients, server(tmp_path) as serving:
        client = clients.enter_context(connect(serving))
        client.sendall(b"GET /debug/pprof/profile?seconds=300 HTTP/1.0\r\n\r\n")


def test_idle_connections_cannot_keep_others_out(serving):
    def is_served():
        with suppress(OSError):
            return serving.ask("/metrics")[0] == 200
        return False

    with ExitStack() as clients:
        for _ in range(250):
            clients.enter_context(connect(serving))
        support.wait_for(is_served, "an answer")


@pytest.mark.slow
def test_a_request_that_trickles_is_cut_off(serving):
    with connect(serving) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET /metrics HTTP/1.1\r\nX: ")
        for _ in range(100):
            client.sendall(b"x")
            serving.get("/metrics")
            time.sleep(0.3)
