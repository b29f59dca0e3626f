"""What the tests of start, stop, reset, top and serve share: a live process that takes orders."""

import re
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

import support

FUNCTIONS = "step,outer,burn,nap,tick,resident"
EVENTS = "context-switches,cpu-time-ns,allocs,alloc-bytes"


class Host:
    """A running tests/programs/live/obedient.c."""

    def __init__(self, process, directory):
        self.process, self.pid = process, process.pid
        self.recording = directory / f"hwprof.{process.pid}.hwp"

    def do(self, word, number=0):
        print(word, number, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n"

    def command(self, *verbs):
        """Returns what the last one printed."""
        return [support.hwprof(verb, self.pid, check=True).stdout for verb in verbs][-1]

    def row(self, name):
        return support.function(support.report(self.recording), name)

    def calls(self):
        return {row["name"]: row["calls"] for row in support.report(self.recording)["functions"]}

    def end(self):
        """Requires that it was unharmed."""
        self.process.stdin.close()
        assert self.process.wait(support.TIMEOUT_S) == 0


@contextmanager
def host(directory, *, prefix=(), program=None, **settings):
    """`settings` are HWPROF_ variables without that prefix."""
    env = {f"HWPROF_{name}": value for name, value in ({"EVENTS": EVENTS} | settings).items()}
    program = program or support.build("live/obedient.c")
    command = [*prefix, *support.preload(FUNCTIONS, env), program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background(command, cwd=directory, **pipes) as process:
        running = Host(process, directory)
        running.do("step", 0)
        yield running


def total(row, event):
    return row["counters"][event]["total"]


def refusal(*arguments, **options):
    """The one line with which hwprof refuses these arguments."""
    done = support.hwprof(*arguments, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith("hwprof: ") and done.stderr.count("\n") == 1
    return done.stderr


class Server:
    """A running `hwprof serve`."""

    def __init__(self, process):
        self.process = process
        announced = re.search(r"http://([\d.]+):(\d+)", process.stderr.readline())
        self.url, self.address = announced[0], (announced[1], int(announced[2]))

    def ask(self, path, **options):
        """Returns the status and the body."""
        return fetch(self.url + path, **options)

    def get(self, path):
        status, body = self.ask(path)
        assert status == 200, body
        return body

    def samples(self):
        """/metrics, by name and labels."""
        lines = self.get("/metrics").decode().splitlines()
        pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        assert len(dict(pairs)) == len(pairs)
        return {key: float(value) for key, value in pairs}

    def sample(self, name, **labels):
        """The one series of this name that has these labels."""
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        (value,) = (
            value
            for key, value in self.samples().items()
            if key.split("{")[0] == name and all(label in key for label in wanted)
        )
        return value


def fetch(url, **options):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, **options)
    try:
        with direct.open(request, timeout=support.TIMEOUT_S) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@contextmanager
def server(*arguments):
    """On a free loopback port. It must still be serving at the end, and then end cleanly."""
    command = [support.HWPROF, "serve", "--listen", "127.0.0.1:0", *arguments]
    with support.background(command, stderr=subprocess.PIPE) as process:
        serving = Server(process)
        yield serving
        serving.get("/metrics")
        process.terminate()
        assert process.wait(support.TIMEOUT_S) == 0, process.stderr.read()
