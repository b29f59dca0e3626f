"""Debian's Prometheus and etcd on loopback, bare or under a command prefix. They contact nothing.

    with go_servers.running(go_servers.Etcd, prefix) as server:
        server.request(100)
        assert server.handled() == 100
"""

import base64
import gzip
import http.client
import json
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import support


class Server:
    """HANDLER is called once for each request(), which the metric COUNTER counts."""

    TRACE = "trace"

    def __init__(self):
        self.directory, self.port = support.scratch_directory(), support.free_port()
        self.pid = None

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=support.TIMEOUT_S)

    def fetch(self, path, body=None, client=None):
        client = client or self.connect()
        client.request("POST" if body else "GET", path, body)
        response = client.getresponse()
        content = response.read()
        assert response.status == 200, content
        return content

    def answers(self):
        with suppress(OSError, AssertionError):
            return self.fetch(self.READY)

    def request(self, count, clients=4):
        """Checks each answer."""

        def ask_some(first):
            client = self.connect()
            for number in range(first, count, clients):
                self.ask(client, number)

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(ask_some, range(clients)))

    def handled(self):
        lines = re.findall(rf"^{self.COUNTER} (\S+)$", self.fetch("/metrics").decode(), re.M)
        return int(sum(map(float, lines)))

    @contextmanager
    def loaded(self):
        """Yields a list that holds how many requests were answered."""
        ends, answered = threading.Event(), [0]

        def go_on():
            while not ends.is_set():
                self.request(40)
                answered[0] += 40

        with ThreadPoolExecutor() as pool:
            load = pool.submit(go_on)
            try:
                yield answered
            finally:
                ends.set()
            load.result()

    @contextmanager
    def profiling_itself(self):
        """Go's own CPU profiler and tracer run meanwhile, a second at a time, and must work."""
        ends = threading.Event()

        def go_on(path, check):
            while True:
                assert check(self.fetch(f"/debug/pprof/{path}?seconds=1"))
                if ends.is_set():
                    return

        with ThreadPoolExecutor() as pool:
            profile = pool.submit(go_on, "profile", lambda got: b"cpu" in gzip.decompress(got))
            trace = pool.submit(go_on, self.TRACE, lambda got: got.startswith(b"go 1."))
            try:
                yield
            finally:
                ends.set()
            profile.result(), trace.result()


class Prometheus(Server):
    PROGRAM, READY = "prometheus", "/-/ready"
    HANDLER = "github.com/prometheus/prometheus/web/api/v1.(*API).query"
    COUNTER = r'prometheus_http_requests_total{code="200",handler="/api/v1/query"}'

    def options(self):
        (self.directory / "empty.yml").write_text("")
        listen = f"--web.listen-address=127.0.0.1:{self.port}"
        return ["--config.file=empty.yml", "--storage.tsdb.path=data", listen]

    def ask(self, client, number):
        answer = self.fetch(f"/api/v1/query?query=sum(vector({number}))*2", client=client)
        assert json.loads(answer)["data"]["result"][0]["value"][1] == str(2 * number)


class Etcd(Server):
    PROGRAM, READY = "etcd", "/health"
    TRACE = "trace%20"  # etcd 3.4 registers it with a space
    HANDLER = "etcdserver.(*EtcdServer).Put"
    COUNTER = r'grpc_server_handled_total{grpc_code="OK",grpc_method="Put",.*}'

    def options(self):
        own, peer = (f"http://127.0.0.1:{port}" for port in (self.port, support.free_port()))
        return [
            "--data-dir=data",
            "--enable-pprof",
            "--unsafe-no-fsync",
            f"--listen-client-urls={own}",
            f"--advertise-client-urls={own}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]

    def ask(self, client, number):
        key, value = (base64.b64encode(b"%d" % n).decode() for n in (number, 3 * number))
        self.fetch("/v3/kv/put", json.dumps({"key": key, "value": value}), client)
        answer = self.fetch("/v3/kv/range", json.dumps({"key": key}), client)
        assert json.loads(answer)["kvs"][0]["value"] == value


@contextmanager
def running(kind, prefix=(), program=None):
    server = kind()
    command = [*prefix, program or support.need(kind.PROGRAM), *server.options()]
    log = server.directory / "server.log"
    with log.open("w") as output:
        pipes = {"stdout": output, "stderr": subprocess.STDOUT}
        with support.background(command, cwd=server.directory, **pipes) as process:
            support.wait_for(lambda: process.poll() is not None or server.answers(), kind.PROGRAM)
            server.pid = process.pid
            try:
                yield server
            finally:
                assert process.poll() is None, log.read_text(errors="replace")[-4000:]
    shutil.rmtree(server.directory / "data", ignore_errors=True)
