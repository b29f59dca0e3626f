"""What end-to-end tests share: the build, test programs, runs under the library, reports.

    def test_calls_are_counted(tmp_path):
        program = support.build("topic/loop.c")
        run = support.profile_unharmed([program], "step", tmp_path)
        assert support.function(run.report(), "step")["calls"] == 100

HWPROF_BUILD names the build directory; the default is build/.
"""

import functools
import itertools
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HWPROF_BUILD", ROOT / "build")).resolve()
HWPROF = BUILD / "analyzer" / "hwprof"
LIBRARY = BUILD / "preload" / "libhwprof.so"
MONITOR = LIBRARY.with_name("hwprof-monitor")
INJECTOR = LIBRARY.with_name("hwprof-injector")
LIBRARY_FILES = [LIBRARY, MONITOR, INJECTOR, LIBRARY.with_name("libhwprof-injected.so")]
PROGRAMS = ROOT / "tests" / "programs"
ACCEPTANCE = ROOT / "tests" / "acceptance"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

TIMEOUT_S = 120
MACHINE_LACKS = "this machine lacks "
COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".rs": "rustc"}


def need(tool):
    """Returns the path of a tool, Debian's first. Without it the test skips, or fails in --all."""
    found = shutil.which(tool, path="/usr/bin:/usr/sbin") or shutil.which(tool)
    if not found:
        pytest.skip(f"{tool} is not installed")
    return found


def toolchain(name, tool):
    """Returns the path of a tool that scripts/toolchains has installed, as need() does."""
    found = CACHE / "hwprof" / "toolchains" / name / "bin" / tool
    if not found.exists():
        pytest.skip(f"{name} is not installed; scripts/setup all does that, with micromamba")
    return str(found)


def current_go():
    return toolchain("current-go", "go")


def current_rust(tool="rustc"):
    return toolchain("current-rust", tool)


def needs_current_rust(source):
    """Debian 12 has Rust 1.63."""
    return source.suffix == ".rs" and "need Rust 1.67 or later" in source.read_text()


def machine_lacks(feature):
    """Skips for want of what no package gives, such as a PMU: the one skip that --all allows."""
    pytest.skip(MACHINE_LACKS + feature)


def need_stacks_in_system_calls():
    """Without the right, perf events give a thread's time in the kernel as one sum."""
    if os.geteuid() and Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "2\n":
        machine_lacks("the right to sample the kernel")


def environment(settings=None):
    """Ours without any hwprof setting, plus `settings`. pytest 8 leaks a COLUMNS of 80."""
    dropped = ("HWPROF_", "LD_PRELOAD", "COLUMNS")
    ours = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
    return ours | {name: str(value) for name, value in (settings or {}).items()}


def run(command, *, env=None, check=False, **options):
    """subprocess.run with text output, a timeout and no stdin. `env` adds to the environment."""
    defaults = {"capture_output": True, "text": True, "errors": "replace", "timeout": TIMEOUT_S}
    if options.get("text") is False:
        del defaults["errors"]
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment(env), **(defaults | options))
    assert not (check and done.returncode), f"{words} ended with {done.returncode}: {done.stderr}"
    return done


@contextmanager
def background(command, *, env=None, **options):
    """Yields a Popen, and kills its whole process group on the way out."""
    options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, env=environment(env), text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def suspend(pid):
    """Returns once all threads have stopped. Until one takes the signal, the others run on."""

    def has_stopped(task):
        with suppress(OSError):
            return (task / "stat").read_text().rpartition(") ")[2][0] in "TtZX"
        return True

    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: all(map(has_stopped, Path(f"/proc/{pid}/task").iterdir())), "the stop")


@functools.cache
def _ports():
    """Each worker has its own, and they lie below those that the kernel gives to any socket."""
    first = 10000 + 500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20)
    return itertools.cycle(random.sample(range(first, first + 500), 500))


def free_port():
    """One that nothing else takes before the caller's server has started."""
    for port in itertools.islice(_ports(), 500):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


@functools.cache
def _scratch():
    """Lasts as long as the test run, and every user may read it."""
    directory = tempfile.TemporaryDirectory(prefix="hwprof-tests-")
    os.chmod(directory.name, 0o755)
    return directory


def scratch_directory():
    """A new directory that every user may write to, unlike pytest's tmp_path."""
    directory = Path(tempfile.mkdtemp(dir=_scratch().name))
    directory.chmod(0o777)
    return directory


@functools.cache
def build(source, *flags, compiler=None, name=None):
    """Compiles a file of tests/programs (or an absolute path) once, and returns the program.

    C and C++ get -O2 -g -pthread and the project's include paths; `flags` come last and win.
    """
    source = PROGRAMS / source
    output = scratch_directory() / (name or source.stem)
    if source.suffix == ".rs":
        usual = ["-O", "-g"]
    else:
        usual = ["-O2", "-g", "-pthread", f"-I{ROOT}", f"-I{ROOT / 'include'}"]
    tool = need(compiler or COMPILERS[source.suffix])
    run([tool, *usual, "-o", output, source, *flags], check=True)
    return output


def confine(mode):
    """A command prefix: `mode` is perf-denied or write-xor-exec."""
    return [build(ACCEPTANCE / "confine.c"), mode]


def preload_into_hwprof(library):
    """A command prefix that gives hwprof a test's library, in a sanitized build too."""
    return ["env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"]


def simpmu(*flags):
    """A command prefix that gives the program a simulated PMU."""
    if os.uname().machine != "x86_64":
        machine_lacks("an x86-64 CPU")
    return [build(ACCEPTANCE / "simpmu.c"), *flags]


def unprivileged():
    """A command prefix that drops root. Work in a scratch_directory()."""
    if os.geteuid() != 0:
        return []
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def copy_library(directory, *other_files):
    """Copies the library, and the files that it needs beside it."""
    for file in (*LIBRARY_FILES, *other_files):
        shutil.copy(file, directory)


@functools.cache
def _public_library():
    """A copy of the library that any user can load, wherever the build is."""
    directory = scratch_directory()
    copy_library(directory)
    assert (directory / LIBRARY.name).exists(), f"{LIBRARY} is not built"
    return directory / LIBRARY.name


def preload(funcs, env=None):
    """A command prefix that runs the rest, and nothing before it, under the library."""
    settings = {"LD_PRELOAD": _public_library(), "HWPROF_FUNCS": funcs} | (env or {})
    return ["env", *(f"{name}={value}" for name, value in settings.items() if value is not None)]


def monitors(run_id):
    """The pids of a run's monitors. One that has ended has no environment."""

    def is_of_run(pid):
        try:
            return f"HWPROF_RUN={run_id}".encode() in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False

    return [int(pid) for pid in run(["pgrep", "-x", MONITOR.name]).stdout.split() if is_of_run(pid)]


def hwprof(*arguments, **options):
    """Runs the analyzer; takes the options of run()."""
    return run([HWPROF, *arguments], **options)


def report(*arguments):
    """The JSON report of paths, narrowed by any options among them."""
    return json.loads(hwprof("report", "--format", "json", *arguments, check=True).stdout)


def function(json_report, name):
    """The one row with this symbol, or whose path is or ends with this name."""

    def is_named(row):
        path = row["name"].split("(")[0]
        return name in (row["symbol"], row["name"], path) or path.endswith("::" + name)

    rows = [row for row in json_report["functions"] if is_named(row)]
    assert len(rows) == 1, f"{len(rows)} rows for {name}; skipped: {json_report['skipped'][:5]}"
    return rows[0]


@dataclass
class Run:
    """A finished run under the library."""

    returncode: int
    stdout: str
    stderr: str
    directory: Path

    @property
    def recordings(self):
        return sorted(self.directory.glob("*.hwp"))

    def report(self, *options):
        assert self.recordings, f"no recording in {self.directory}: {self.stderr}"
        return report(*options, *self.recordings)


def profile(command, funcs, directory, *, env=None, prefix=(), **options):
    """Runs `command` in `directory` under the library, itself under `prefix`."""
    done = run([*prefix, *preload(funcs, env), *command], cwd=directory, **options)
    return Run(done.returncode, done.stdout, done.stderr, Path(directory))


def profile_unharmed(command, funcs, directory, *, env=None, prefix=(), **options):
    """As profile(), and requires the output and exit status of a bare run."""
    bare = run(command, cwd=directory, env=env, **options)
    done = profile(command, funcs, directory, env=env, prefix=prefix, **options)
    assert (done.returncode, done.stdout) == (bare.returncode, bare.stdout), done.stderr
    return done


def ceph(workload, prefix, directory, **settings):
    """Runs tests/workloads/ceph-WORKLOAD.sh, its OSD under `prefix`. Returns what it printed."""
    for tool in ("ceph-osd", "ceph-mon", "rados", "jq"):
        need(tool)
    script = ROOT / "tests" / "workloads" / f"ceph-{workload}.sh"
    done = run(["bash", script, *prefix], env=settings, cwd=directory, check=True, timeout=600)
    return {name: int(count) for name, count in re.findall(r"^(\S+) (\d+)$", done.stdout, re.M)}
