"""Attaching to a running process, changing its selection, and detaching."""

import os
import shutil
import signal
from pathlib import Path

import pytest
import support
import synthetic
from attach_support import changed_files, line_host, status, visible_state, wait_until_blocked

FEXECVE = "import os, sys; os.execve(os.open(sys.argv[1], os.O_RDONLY), sys.argv[1:], {})"
LINKINGS = {
    "dynamic": ("gcc", ()),
    "static": ("gcc", ("-static",)),
    "static-pie": ("gcc", ("-static-pie",)),
    "musl": ("musl-gcc", ()),
    "static-musl": ("musl-gcc", ("-static",)),
}


def counted(linking="dynamic"):
    compiler, flags = LINKINGS[linking]
    return support.build("attach/counted.c", *flags, compiler=compiler)


def static_rust():
    return support.build("attach/counted.rs", "-Ctarget-feature=+crt-static")


@pytest.mark.parametrize("linking", LINKINGS)
def test_calls_are_counted_from_attach_to_detach_and_all_is_restored(tmp_path, linking):
    with line_host([counted(linking)], tmp_path) as host:
        before = visible_state(host.pid)
        host.ask(500)
        host.attach("other_step")
        assert changed_files(host.pid)
        host.ask(777)
        host.detach()
        assert host.ask(300) == "4"
        assert host.calls("other_step") == 777
        assert visible_state(host.pid) == before
        [recording] = tmp_path.glob("*.hwp")
        run_id = f"{synthetic.Header.from_buffer_copy(recording.read_bytes()).run_id:016x}"
        support.wait_for(lambda: not support.monitors(run_id), "the monitor to leave")
        assert host.ask("q") == "done"
        assert host.process.wait() == 0


@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_a_call_that_is_open_is_measured_from_then_on(tmp_path, linking):
    with line_host([counted(linking)], tmp_path) as host:
        host.attach("serve,other_step")
        for _ in range(20):
            host.ask(10)
        assert host.ask("q") == "done"
        assert host.process.wait() == 0
    serve = support.function(host.report(), "serve")
    assert (serve["calls"], serve["open"], serve["unwound"]) == (1, 0, 0)
    time = serve["counters"]["time-ns"]
    inner = support.function(host.report(), "other_step")["counters"]["time-ns"]["total"]
    assert time["total"] > inner > 0
    assert time["self"] < time["total"]


def test_an_open_call_that_cannot_be_seen_is_not_passed_over_in_silence(tmp_path):
    with line_host([counted("musl")], tmp_path) as host:
        assert "no unwind table" in host.attach("serve").stderr
        assert any("no unwind table" in text for text in host.report()["warnings"])


@pytest.mark.parametrize("is_preloaded", [False, True])
def test_the_selection_changes_while_the_process_runs(tmp_path, is_preloaded):
    prefix = support.preload("other_step") if is_preloaded else []
    with line_host([*prefix, counted()], tmp_path) as host:
        if not is_preloaded:
            host.attach("other_step")
        host.ask(100)
        host.attach("s*")
        host.ask(20)
        host.detach("other_step,serve")
        host.ask(3)
        host.attach("other_step")
        host.detach("step")
        host.ask(4000)
        assert host.calls("other_step") == 100 + 20 + 4000
        assert host.calls("step") == 21 + 4
        assert len(list(tmp_path.glob("*.hwp"))) == 1
        assert "matches" in host.detach("step", check=False).stderr
        host.detach()
        host.ask(1)
        assert host.calls("other_step") == 100 + 20 + 4000
        assert "counted" not in changed_files(host.pid)


def test_a_selector_that_matches_nothing_changes_nothing(tmp_path):
    with line_host([counted()], tmp_path) as host:
        before = visible_state(host.pid)
        done = host.attach("other_stpe", check=False)
        assert done.returncode == 2
        assert "other_step" in done.stderr
        assert visible_state(host.pid) == before
        assert not list(tmp_path.glob("*.hwp"))


def test_a_stopped_process_stays_stopped(tmp_path):
    with line_host([counted()], tmp_path) as host:
        support.suspend(host.pid)
        host.attach("other_step,serve")
        support.wait_for(lambda: status(host.pid)["State"][0] == "T")
        os.kill(host.pid, signal.SIGCONT)
        host.ask(5)
        assert host.calls("other_step") == 5


def test_heap_and_io_events_count_and_their_hooks_go(tmp_path):
    with line_host([counted()], tmp_path) as host:
        host.attach("serve", "-e", "write-bytes,read-bytes,allocs")
        for _ in range(5):
            host.ask(0)
        wait_until_blocked(host.pid)
        assert "a later detach" in host.detach().stderr  # it waits in a hooked read
        assert support.function(host.report(), "serve")["counters"]["write-bytes"]["total"] == 10
        host.ask(0)
        host.detach()
        assert not changed_files(host.pid)


def test_programs_that_an_attached_shell_starts_are_measured(tmp_path):
    script = f"{counted()} | cat; while read -r program; do $program 10 20 | tail -n 1; done"
    with line_host(["sh", "-c", script], tmp_path) as host:
        host.attach("other_step")
        host.ask(5)
        assert host.ask("q") == "done"
        for linking in ("dynamic", "static"):
            assert host.ask(counted(linking)) == "2"
        rows = [row for row in host.report()["functions"] if row["name"] == "other_step"]
        assert sum(row["calls"] for row in rows) == 5 + 2 * 30


@pytest.mark.slow
def test_a_static_rust_program_is_counted_through_its_panics(tmp_path):
    with line_host([static_rust()], tmp_path) as host:
        host.attach("counted::step")
        assert [host.ask(1000) for _ in range(30)][-1] == "30000"
        host.detach()
        assert host.ask(1000) == "31000"
        step = support.function(host.report(), "step")
        assert (step["calls"], step["unwound"]) == (30000, 300)


def record(command, selectors, directory, **options):
    done = support.hwprof("record", "-f", selectors, "--", *command, cwd=directory, **options)
    assert done.returncode == 0, done.stderr
    return done, support.report(*directory.glob("*.hwp"))


@pytest.mark.parametrize("linking", [name for name in LINKINGS if name != "dynamic"])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"], ["env"]], ids=len)
def test_record_measures_a_program_that_cannot_preload(tmp_path, linking, wrapper):
    done, report = record([*wrapper, counted(linking), 100, 23], "main,other_step", tmp_path)
    assert done.stdout.startswith("1\n2\n")
    assert support.function(report, "other_step")["calls"] == 123
    assert support.function(report, "main")["calls"] == 1


@pytest.mark.slow
def test_record_measures_a_static_rust_program(tmp_path):
    _, report = record([static_rust()], "counted::step", tmp_path, input="1000\n234\n")
    step = support.function(report, "step")
    assert (step["calls"], step["unwound"]) == (1234, 12)


def test_root_attaches_into_a_container_that_has_none_of_our_files(tmp_path):
    if os.geteuid() or support.run(["unshare", "-mnpf", "true"]).returncode:
        support.machine_lacks("the right to make namespaces")
    root = support.scratch_directory()
    listed = support.run(["ldd", counted()], check=True).stdout.split()
    for path in (Path(word) for word in listed if word.startswith("/")):
        (root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path.relative_to("/"))
    shutil.copy(counted(), root)
    (root / "proc").mkdir()
    command = ["unshare", "-mnpf", f"--root={root}", "--mount-proc", "--setuid=65534", "/counted"]
    with line_host(command, tmp_path) as host:
        host.pid = int(Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text())
        files = sorted(root.rglob("*"))
        host.attach("other_step,serve")
        host.ask(3000000)  # the recording has to grow
        assert support.function(support.report(host.pid), "other_step")["calls"] == 3000000
        host.detach()
        assert (host.calls("other_step"), host.calls("serve")) == (3000000, 1)
        assert not changed_files(host.pid)
        assert sorted(root.rglob("*")) == files


def test_a_daemon_that_has_left_its_parent_is_detached_too(tmp_path):
    script = 'echo; while read -r _; do (sleep 600 & echo $!); echo; done'
    with line_host(["sh", "-c", script], tmp_path) as host:
        host.attach("nanosleep,read")
        orphan = int(host.ask())
        support.wait_for(lambda: status(orphan)["Name"] == "sleep" and changed_files(orphan))
        host.process.stdout.readline()  # the subshell that started it has ended
        host.detach()
        assert not changed_files(orphan)


@pytest.mark.parametrize(
    "launcher",
    [
        [*support.unprivileged()],
        ["/usr/bin/python3", "-c", FEXECVE],
    ],
    ids=["another user", "fexecve"],
)
def test_an_exec_is_followed(tmp_path, launcher):
    script = 'echo; read -r _; "$@" 100; read -r _'
    with line_host(["sh", "-c", script, "sh", *launcher, counted()], tmp_path) as host:
        host.attach("other_step,read")
        assert host.ask() == "1"
        assert host.calls("other_step") == 100


def test_an_exec_that_is_not_followed_is_named(tmp_path):
    program = Path(shutil.copy(counted(), tmp_path))
    program.chmod(0o4755)
    with line_host(["sh", "-c", 'echo; read -r _; exec "$0" 100', program], tmp_path) as host:
        host.attach("other_step,read")
        assert host.ask() == "1"
    assert any("setuid" in text for text in host.report()["warnings"])


def test_exceptions_pass_in_a_static_program_whose_libc_is_stripped(tmp_path):
    program = shutil.copy(support.build("attach/busy.cc", "-static"), tmp_path)
    support.run(["strip", "--keep-symbol=descend", program], check=True)
    with line_host([program, 0, "throwing"], tmp_path, greets=False) as host:
        host.ask()
        assert "only counted" in host.attach("descend").stderr
        support.wait_for(lambda: host.report()["functions"] and host.calls("descend") > 100)
        assert host.ask().endswith(" 0 0")


def test_a_child_that_a_signal_handler_has_forked_is_detached(tmp_path):
    with line_host([support.build("attach/handler_forks.c")], tmp_path) as host:
        host.attach("main")
        child = int(host.ask())
        assert changed_files(child)
        host.detach()
        assert not changed_files(child)
