"""An attach that cannot be made says what to do, and leaves the process as it was."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import support
from attach_support import line_host, require_the_right_to_trace, visible_state, wait_until_blocked

SYSTEM_CALLS = {
    "x86_64": {"socket": 41, "getrusage": 98},
    "aarch64": {"socket": 198, "getrusage": 165},
}


def counted():
    return support.build("attach/counted.c")


def need_root():
    if os.geteuid():
        support.machine_lacks("root")


def filtered(call):
    return [support.build("attach/filtered.c"), SYSTEM_CALLS[os.uname().machine][call]]


def attach_unprivileged(host):
    """From a copy of hwprof that any user can run."""
    folder = support.scratch_directory()
    support.copy_library(folder, support.HWPROF)
    command = [*support.unprivileged(), folder / "hwprof", "attach", host.pid, "-f", "other_step"]
    env = {"HWPROF_LIBRARY": folder / support.LIBRARY.name}
    return support.run(command, env=env, cwd=host.directory)


def assert_refused(host, attach, advice):
    before = visible_state(host.pid)
    done = attach(host)
    assert done.returncode == 2
    assert advice in done.stderr
    assert visible_state(host.pid) == before
    assert host.ask(3) == "2"
    assert not list(host.directory.glob("*.hwp"))


def attach(host):
    return host.attach("other_step", check=False)


def test_the_owner_attaches_where_ptrace_is_allowed():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    directory = support.scratch_directory()
    with line_host([*support.unprivileged(), counted()], directory) as host:
        if scope.exists() and int(scope.read_text()):
            assert_refused(host, attach_unprivileged, "kernel.yama.ptrace_scope")
            return
        done = attach_unprivileged(host)
        assert done.returncode == 0, done.stderr
        host.ask(12)
        assert host.calls("other_step") == 12


def test_another_users_process_is_refused():
    need_root()
    with line_host([counted()], support.scratch_directory()) as host:
        assert_refused(host, attach_unprivileged, "belongs to the user root; run hwprof with sudo")


def test_a_process_under_a_debugger_is_refused(tmp_path):
    tracer = [support.need("strace"), "-D", "-o", "/dev/null"]
    with line_host([*tracer, counted()], tmp_path) as host:
        assert_refused(host, attach, "strace (process")


def test_a_sampler_that_is_slow_to_let_go_is_waited_for(tmp_path):
    require_the_right_to_trace()
    with line_host([counted()], tmp_path) as host:
        command = [support.build("attach/slow_sampler.c"), host.pid]
        with support.background(command, stdout=subprocess.PIPE) as sampler:
            assert sampler.stdout.readline() == "holding\n"
            for _ in range(10):
                host.attach("other_step")
                host.ask(3)
                host.detach()
        assert host.calls("other_step") == 30


def test_a_filter_that_forbids_what_attaching_needs_is_refused(tmp_path):
    need_root()
    with line_host([*filtered("socket"), counted()], tmp_path) as host:
        assert_refused(host, attach, "seccomp filter forbids socket")


def test_a_filter_that_cannot_be_read_is_refused():
    command = [*support.unprivileged(), *filtered("getrusage"), counted()]
    with line_host(command, support.scratch_directory()) as host:
        assert_refused(host, attach_unprivileged, "sudo")


def test_a_filter_that_forbids_something_else_is_obeyed(tmp_path):
    need_root()
    with line_host([*filtered("getrusage"), counted()], tmp_path) as host:
        host.attach("other_step,serve")
        host.ask(12)
        host.detach()
        assert host.ask(1) == "3"
        assert host.calls("other_step") == 12


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
def test_a_program_whose_file_was_replaced_is_attached(tmp_path, linking):
    program = shutil.copy(support.build("attach/counted.c", *linking), tmp_path)
    with line_host([program], tmp_path) as host:
        os.unlink(program)
        shutil.copy("/bin/true", program)
        host.attach("other_step,serve")
        host.ask(12)
        assert (host.calls("other_step"), host.calls("serve")) == (12, 1)
        name = os.path.basename(program)
        chosen = ["--program", name, "-f", f"other_step@{name}"]
        assert "other_step" in support.hwprof("report", *chosen, host.pid, check=True).stdout
        assert "nothing" not in support.hwprof("list", host.pid, chosen[-1], check=True).stdout


@pytest.mark.parametrize("is_root", [True, False])
def test_only_root_attaches_once_an_upgrade_has_replaced_the_c_library(is_root):
    need_root()
    folder = support.scratch_directory()
    listed = support.run(["ldd", counted()], check=True).stdout.split()
    libc, loader = (shutil.copy(word, folder) for word in listed if word.startswith("/"))
    flags = (f"-Wl,-rpath,{folder}", f"-Wl,--dynamic-linker,{loader}")
    program = support.build("attach/counted.c", *flags)
    with line_host([*support.unprivileged(), program], folder) as host:
        for library in (libc, loader):
            os.unlink(library)
            shutil.copy("/bin/true", library)
        if not is_root:
            assert_refused(host, attach_unprivileged, "with sudo")
            return
        wait_until_blocked(host.pid)  # the greeting's fflush would count, if it were still open
        host.attach("other_step,serve,fflush")
        host.ask(12)
        assert [host.calls(name) for name in ("other_step", "serve", "fflush")] == [12, 1, 1]
