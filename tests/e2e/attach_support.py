"""What the tests of attach, detach and record -p share: a process that knows nothing of hwprof."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import live_support
import support


def require_the_right_to_trace(children_only=False):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    level = int(scope.read_text()) if scope.exists() else 0
    status = Path("/proc/self/status").read_text()
    may_trace_all = int(status.split("CapEff:")[1].split()[0], 16) >> 19 & 1
    if level > (2 if may_trace_all else int(children_only)):
        support.machine_lacks("the right to trace other processes")


@contextmanager
def bare_host(directory, program=None):
    """A live_support.Host that was started without the library."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [program or support.build("live/obedient.c")]
    with support.background(command, cwd=directory, **pipes) as process:
        host = live_support.Host(process, directory)
        host.do("step", 0)
        yield host


def changed_files(pid):
    """The files whose code in the process differs from what they hold."""
    changed = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, offset, _, _, *name = line.split(maxsplit=5)
            if "x" not in rights or not name or not Path(name[0]).is_file():
                continue
            if "libresolv" in name[0]:  # tests/programs/attach/busy.cc keeps unloading it
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            with open(name[0], "rb") as file:
                file.seek(int(offset, 16))
                original = file.read(end - start)
            memory.seek(start)
            if memory.read(len(original)) != original:
                changed.add(Path(name[0]).name)
    return changed


def calls_in(report):
    """By name, summed over programs."""
    rows = report["functions"]
    names = {row["name"] for row in rows}
    return {name: sum(row["calls"] for row in rows if row["name"] == name) for name in names}


class Recorder:
    """A running `hwprof record -p`. `announced` is what it said up to the start of measuring."""

    def __init__(self, process):
        self.process, self.announced = process, ""
        while ": measuring " not in self.announced and ": taking a window" not in self.announced:
            line = process.stderr.readline()
            assert line, self.announced
            self.announced += line

    def finish(self, signal=None):
        """Returns the report."""
        if signal:
            self.process.send_signal(signal)
        output, self.messages = self.process.communicate(timeout=support.TIMEOUT_S)
        assert self.process.returncode == 0, self.messages
        return json.loads(output)


@contextmanager
def recorder(directory, pid, *options):
    command = [support.HWPROF, "record", "--format", "json", "--report", "-", "-p", pid, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with support.background(command, cwd=directory, **pipes) as process:
        yield Recorder(process)


class LineHost:
    """A running program that answers each line with a line."""

    def __init__(self, process, directory):
        self.process, self.pid, self.directory = process, process.pid, directory

    def ask(self, line=""):
        print(line, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the host has ended with {self.process.wait()}"
        return answer.strip()

    def hwprof(self, *arguments, check=True):
        return support.hwprof(*arguments, cwd=self.directory, check=check)

    def attach(self, selectors, *options, check=True):
        return self.hwprof("attach", self.pid, "-f", selectors, *options, check=check)

    def detach(self, *selectors, check=True):
        return self.hwprof("detach", self.pid, *selectors, check=check)

    def report(self):
        return support.report(*sorted(self.directory.glob("*.hwp")))

    def calls(self, name):
        return support.function(self.report(), name)["calls"]


@contextmanager
def line_host(command, directory, greets=True):
    require_the_right_to_trace()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background(command, cwd=directory, **pipes) as process:
        if greets:
            assert process.stdout.readline(), "the host did not start"
        yield LineHost(process, directory)


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def wait_until_blocked(pid):
    """A process that has answered is still in the calls that wrote the answer, until it waits."""
    support.wait_for(lambda: status(pid)["State"][0] == "S", f"process {pid} to block")


def visible_state(pid):
    """What a process with one thread could see of an attach."""
    fields = ("Threads", "SigBlk", "SigIgn", "SigCgt", "TracerPid")
    descriptors = sorted(path.name for path in Path(f"/proc/{pid}/fd").iterdir())
    return [status(pid)[field] for field in fields], descriptors, changed_files(pid)
