"""`hwprof record` without -f: right figures and an unharmed program, by each method."""

import functools
import json
import os
import shutil
import signal
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
import support
from test_unwind import read_stacks

MS = 1_000_000
WHOLE_CALLS = "writev sendmsg recvmsg readv sendfile splice datagrams io_getevents io_uring".split()


def habits():
    return support.build("sampling/habits.c")


def whole_calls():
    return support.build("sampling/whole_calls.c")


def shares():
    return support.build("sampling/shares.c", "-fomit-frame-pointer")


@functools.cache
def public_hwprof():
    """A copy that any user can run, with the library beside it."""
    directory = support.scratch_directory()
    support.copy_library(directory, support.HWPROF)
    return ["env", f"HWPROF_LIBRARY={directory / support.LIBRARY.name}", directory / "hwprof"]


@functools.cache
def method_here():
    command = [*support.unprivileged(), *public_hwprof(), "doctor", "--format", "json"]
    done = support.run(command, cwd=support.scratch_directory())
    return json.loads(done.stdout)["machine"]["sampling"]


@dataclass
class Recorder:
    """Runs hwprof as an ordinary user."""

    method: str
    folder: Path

    def command(self, *arguments):
        denial = support.confine("perf-denied") if self.method == "ptrace" else []
        record = [*public_hwprof(), "record", "-o", f"{self.folder}/"]
        return [*support.unprivileged(), *denial, *record, *arguments]

    def run(self, *arguments):
        """What the program printed, as numbers by name, and the samples."""
        done = support.run(self.command("--no-report", *arguments), check=True)
        pairs = (line.split() for line in done.stdout.splitlines())
        return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2}, self.samples()

    def samples(self):
        samples = support.report(self.folder)["samples"]
        assert samples["method"] == self.method
        return samples


def recorder_for(method):
    if method == "perf" and not method_here().startswith("perf"):
        support.machine_lacks("perf events for an ordinary user")
    return Recorder(method, support.scratch_directory())


@pytest.fixture(params=["perf", "ptrace"])
def recorder(request):
    return recorder_for(request.param)


def total(samples, name, kind="cpu_ns"):
    return sum(row[kind]["total"] for row in samples["functions"] if row["name"] == name)


def all_cpu(samples):
    return sum(row["cpu_ns"]["self"] for row in samples["functions"])


def running(*arguments):
    return support.background([*support.unprivileged(), *arguments], stdout=subprocess.PIPE)


def await_sleep(pid, tid):
    support.wait_for(lambda: ") S " in Path(f"/proc/{pid}/task/{tid}/stat").read_text(), "a sleep")


def await_idle_threads(pool):
    """It is ready once it has created them, and they may not have run yet."""
    pool.stdout.readline()
    for tid in set(os.listdir(f"/proc/{pool.pid}/task")) - {str(pool.pid)}:
        await_sleep(pool.pid, tid)


def await_computing(target):
    """Until then it may still be root's setpriv, or in the loader."""

    def computes():
        name, times = (Path(f"/proc/{target.pid}/{f}").read_text() for f in ("comm", "schedstat"))
        return name == "habits\n" and int(times.split()[0]) > 50 * MS

    support.wait_for(computes, "the computation")


def command_cpu_ns(hwprof):
    """Of its first child. That may also be one that probes for a permission, and ends at once."""
    with suppress(IndexError, FileNotFoundError, ProcessLookupError):
        child = Path(f"/proc/{hwprof.pid}/task/{hwprof.pid}/children").read_text().split()[0]
        return int(Path(f"/proc/{child}/schedstat").read_text().split()[0])
    return 0


def test_known_shares_are_right_within_three_points(recorder):
    truth, samples = recorder.run(shares(), 70)
    assert all_cpu(samples) == pytest.approx(truth.pop("cpu"), rel=0.02)
    found = {name: total(samples, name) for name in truth}
    found["nap"] += total(samples, "nap", "off_cpu_ns")
    for name in truth:
        share = truth[name] / sum(truth.values())
        assert found[name] / sum(found.values()) == pytest.approx(share, abs=0.03), name
    assert [row["inlined"] for row in samples["functions"] if row["name"] == "inlined"] == [True]


def test_the_time_that_a_tracer_has_missed_goes_to_no_single_sample():
    truth, samples = recorder_for("ptrace").run(habits(), "missed", 300)
    if "moment" not in truth:
        support.machine_lacks("the right of a process to trace its sibling")
    # Each of its two samples gets 10 ms of the gap, and stands for at most four times its weight.
    assert total(samples, "moment") < 4 * (truth["moment"] + 30 * MS)


def test_time_in_the_kernel_is_not_lost(recorder):
    truth, samples = recorder.run(habits(), "in_kernel", 200)
    assert all_cpu(samples) == pytest.approx(truth["cpu"], rel=0.03)


def test_threads_and_children_shorter_than_a_period_add_up(recorder):
    truth, samples = recorder.run(habits(), "short_lives", 150)
    # A process's last moments in the kernel come after its events have ended.
    assert all_cpu(samples) == pytest.approx(truth["cpu"], rel=0.15)


def test_the_last_time_of_a_thread_in_the_run_queue_is_no_wait():
    _, samples = recorder_for("perf").run(habits(), "crowd", 8)

    def time_in(*kinds):
        return sum(wait["waiting_ns"] for wait in samples["waits"] if wait["wait"] in kinds)

    assert time_in("unknown wait", "no system call") < 0.1 * time_in("run queue")


def test_the_run_queue_goes_to_the_waits_with_the_most_wake_ups(recorder):
    truth, _ = recorder.run(habits(), "queues", 12)
    stacks = read_stacks(recorder.folder, "--event=off-cpu-with-idle")
    naps = sum(ns for stack, ns in stacks.items() if {"many_naps", "[run queue]"} <= set(stack))
    assert naps > 0.5 * truth["many_naps"]  # by the length of the waits, they would get a fifth


@pytest.mark.long
def test_short_waits_are_weighed_beside_idle_threads(recorder):
    truth, samples = recorder.run(habits(), "pool", 500, 5000)
    long, short = (
        total(samples, name, "off_cpu_ns") + total(samples, name, "cpu_ns")
        for name in ("long_wait", "short_wait")
    )
    whole, asked = truth["long_wait"] + truth["short_wait"], 5000 * (900_000 + 200_000)
    # The program's clock runs on while ptrace holds it, for as long as the tracer waits for a CPU.
    # That time is in no state, so only the sleeps that were asked for are sure to be there.
    assert 0.9 * (asked if recorder.method == "ptrace" else whole) < long + short < 1.1 * whole
    # Those times include the run queue, which a busy machine makes longer than the sleeps.
    stacks = read_stacks(recorder.folder, "--event=off-cpu-with-idle")
    long, short = (
        sum(ns for stack, ns in stacks.items() if name in stack and "[run queue]" not in stack)
        for name in ("long_wait", "short_wait")
    )
    assert long + short > 0.9 * asked
    assert short / (long + short) == pytest.approx(250 / (950 + 250), abs=0.1)
    assert total(samples, "idle", "off_cpu_ns") > 0.9 * 500 * whole


@pytest.mark.parametrize(
    "habit, amount", [("timed_waits", 2000), ("signals", 20000), ("transfers", 300)]
)
def test_ptrace_disturbs_no_wait_signal_or_transfer(habit, amount):
    _, samples = recorder_for("ptrace").run("--sample", 5000, habits(), habit, amount)
    assert total(samples, "main") > 0


@pytest.mark.parametrize("call", WHOLE_CALLS)
def test_ptrace_shortens_no_call(call):
    _, samples = recorder_for("ptrace").run("--sample", 10000, whole_calls(), call, 150)
    assert samples["cpu_ns"] > 0


def is_traced(pid):
    return "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text()


def as_under_yama(recorder, *arguments):
    denial = support.build("sampling/no_perf.c", "-shared", "-fPIC", "-DYAMA")
    prefix = support.preload_into_hwprof(denial)
    return [*prefix, *Recorder("perf", recorder.folder).command(*arguments)]


def hold_in_mid_write(pipe, pid):
    """Reads the writer's blocks, until it is blocked in a write that the tracer is finishing."""

    def is_held():
        os.read(pipe.fileno(), 1 << 16)
        return all(time.sleep(0.002) or is_traced(pid) for _ in range(50))

    deadline = time.monotonic() + 60
    while not is_held():
        assert time.monotonic() < deadline


def assert_writes_were_whole(process):
    """The writer ends when its reader does, and says how its writes went."""
    for _ in range(200):
        os.read(process.stdout.fileno(), 1 << 16)
    process.stdout.close()
    assert "every write was whole" in process.stderr.read()


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_write_is_finished_after_hwprof_has_ended(end):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    writer = [*support.unprivileged(), whole_calls(), "output", 0]
    with support.background(writer, **pipes) as target:
        target.stderr.readline()
        command = recorder_for("ptrace").command("-p", target.pid, "--sample", 20000)
        with support.background(command) as hwprof:
            hold_in_mid_write(target.stdout, target.pid)
            os.killpg(hwprof.pid, end)
            hwprof.wait(30)
        assert_writes_were_whole(target)


def test_under_yama_a_write_is_finished_after_hwprof_was_killed():
    command = as_under_yama(recorder_for("ptrace"), "--sample", 20000, whole_calls(), "output", 0)
    with support.background(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as hwprof:
        pid = int(hwprof.stderr.readline())
        hold_in_mid_write(hwprof.stdout, pid)
        hwprof.kill()
        hwprof.wait(30)
        assert_writes_were_whole(hwprof)


def test_under_yama_signals_and_the_status_are_passed_on():
    recorder = recorder_for("ptrace")
    script = "trap 'exit 7' TERM; echo; while :; do sleep 0.01; done"
    command = as_under_yama(recorder, "sh", "-c", script)
    with support.background(command, stdout=subprocess.PIPE) as hwprof:
        hwprof.stdout.readline()
        hwprof.terminate()
        assert hwprof.wait(30) == 7
    assert recorder.samples()["cpu_ns"] > 0


@pytest.mark.parametrize("call", ["clock_nanosleep", "futex", "poll"])
def test_a_wait_that_was_restarted_keeps_its_name(recorder, call):
    with running(habits(), "long_timeout", 0, call) as target:
        target.stdout.readline()
        await_sleep(target.pid, target.pid)
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        target.send_signal(signal.SIGCONT)
        await_sleep(target.pid, target.pid)
        recorder.run("-p", target.pid, "-d", "50ms")
    folded = support.hwprof("export", "--format=folded", "-e", "off-cpu-with-idle", recorder.folder)
    assert f"{call}]" in folded.stdout and "restart_syscall" not in folded.stdout


def test_exec_exit_and_unloading_cost_no_more_than_samples(recorder):
    truth, samples = recorder.run("--sample", 4000, habits(), "upheaval", 12)
    assert all_cpu(samples) == pytest.approx(truth["cpu"], rel=0.2)
    assert total(samples, "load_and_unload") > 0 and total(samples, "execute_next") > 0


def test_a_thread_that_is_seized_inside_its_exec_is_let_go():
    """It has a new id by then. Left traced, it would end without its parent hearing of it."""
    script = f"for run in $(seq 40); do {habits()} upheaval 1 || exit; done"
    _, samples = recorder_for("ptrace").run("--sample", 10000, "sh", "-c", script)
    assert total(samples, "burn") > 0


def test_wait_follows_a_daemon(recorder):
    _, samples = recorder.run("--wait", habits(), "daemonize", 200)
    assert total(samples, "burn") > 150 * MS


def test_a_daemon_that_is_left_behind_is_announced(recorder):
    done = support.run(recorder.command("sh", "-c", "sleep 5 >/dev/null 2>&1 & exit 7"))
    assert done.returncode == 7 and "is no longer sampled" in done.stderr


def test_program_and_no_children_narrow_the_tree(recorder):
    script = f"{shares()} 3; {habits()} compute_at_pace 100; true"
    _, samples = recorder.run("--program", "habits", "sh", "-c", script)
    assert total(samples, "burn") > 0 and not total(samples, "large")
    _, samples = recorder_for(recorder.method).run("--no-children", "sh", "-c", script)
    assert all_cpu(samples) < 30 * MS


def test_a_program_that_never_ran_leaves_no_recording(tmp_path):
    done = support.hwprof("record", "-o", tmp_path, "--program", "absent", "true")
    assert "no process ran the program 'absent'" in done.stderr and not list(tmp_path.iterdir())


def test_a_running_process_is_sampled_from_then_on(recorder):
    with running(habits(), "pool", 3, 10**6) as target:
        await_idle_threads(target)
        time.sleep(0.3)
        start = time.monotonic_ns()
        _, samples = recorder.run("-p", target.pid, "-d", "300ms")
        waited = total(samples, "idle", "off_cpu_ns") / 3
        assert 300 * MS <= waited <= time.monotonic_ns() - start
        assert target.poll() is None


def test_a_killed_hwprof_leaves_its_samples_and_the_process_running(recorder):
    with running(habits(), "pool", 0, 10**6) as target:
        target.stdout.readline()
        with support.background(recorder.command("-p", target.pid)) as hwprof:
            support.wait_for(lambda: any(f.stat().st_size for f in recorder.folder.glob("h*.hwp")))
            hwprof.kill()
        support.wait_for(lambda: not is_traced(target.pid))
        assert "stopped" not in Path(f"/proc/{target.pid}/status").read_text()
        assert total(recorder.samples(), "long_wait", "off_cpu_ns") > 0


def test_ctrl_z_leaves_no_thread_stopped():
    recorder = recorder_for("ptrace")
    with running(habits(), "compute", 10**5) as target:
        await_computing(target)
        words = [str(word) for word in recorder.command("-p", target.pid, "--sample", 20000)]
        # In a session of its own, hwprof would be an orphan, which the kernel does not suspend.
        with subprocess.Popen(words, process_group=0, stderr=subprocess.PIPE) as hwprof:
            try:
                hwprof.stderr.readline()
                for _ in range(30):
                    hwprof.send_signal(signal.SIGTSTP)
                    os.waitpid(hwprof.pid, os.WUNTRACED)
                    assert "TracerPid:\t0" in Path(f"/proc/{target.pid}/status").read_text()
                    hwprof.send_signal(signal.SIGCONT)
                    time.sleep(0.02)
            finally:
                hwprof.kill()


def test_a_program_goes_by_the_link_that_started_it(recorder):
    link = support.scratch_directory() / "alias"
    link.symlink_to(habits())
    _, samples = recorder.run("--program", "alias", link, "compute_at_pace", 100)
    assert total(samples, "burn") > 0


def test_samples_that_the_kernel_drops_are_counted():
    recorder = recorder_for("perf")
    command = recorder.command("--no-report", "--sample", 10000, habits(), "compute", 600)
    with support.background(command, stdout=subprocess.PIPE) as hwprof:
        support.wait_for(lambda: command_cpu_ns(hwprof) > 20 * MS)
        support.suspend(hwprof.pid)
        resume_ns = command_cpu_ns(hwprof) + 200 * MS
        support.wait_for(lambda: command_cpu_ns(hwprof) > resume_ns)
        hwprof.send_signal(signal.SIGCONT)
        truth = int(hwprof.communicate()[0].split()[1])
    samples = recorder.samples()
    assert samples["lost"] > 1000
    assert all_cpu(samples) == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["preloaded", "injected"])
def test_calls_and_samples_share_one_recording(recorder, flags):
    program = support.build("sampling/shares.c", *flags)
    _, samples = recorder.run("-f", "large", "--sample", 999, program, 5, "paced")
    assert len(list(recorder.folder.glob("*.hwp"))) == 1
    assert support.function(support.report(recorder.folder), "large")["calls"] == 5
    assert total(samples, "small") > 0


def test_the_process_that_starts_the_monitor_is_not_the_programs(recorder):
    _, samples = recorder.run("-f", "large", "--sample", 999, shares(), 5, "paced")
    assert len({thread["pid"] for thread in samples["threads"]}) == 1


@pytest.mark.parametrize("cpu_ms, processes", [(0, 1), (200, 2)])
def test_ptrace_leaves_out_a_go_between_that_it_finds_but_no_busy_process(cpu_ms, processes):
    program = support.build("sampling/no_exit_signal.c")
    _, samples = recorder_for("ptrace").run("-f", "await_rounds", "--sample", 999, program, cpu_ms)
    assert len({thread["pid"] for thread in samples["threads"]}) == processes


def test_ptrace_samples_again_soon_after_a_short_refusal():
    """The injector causes one at the start of a static program."""
    gaps, _ = recorder_for("ptrace").run(habits(), "refusals", 15)
    del gaps["cpu"]
    assert statistics.median(gaps.values()) < 50 * MS


def test_waits_that_begin_while_the_sampler_is_held_up_have_their_own_stacks():
    recorder, source = recorder_for("perf"), "sampling/held_up.c"
    library = support.build(source, "-shared", "-fPIC", "-DLIBRARY")
    slow_disk = support.build(source, "-shared", "-fPIC", "-DSLOW_DISK")
    prefix = support.preload_into_hwprof(slow_disk)
    command = recorder.command(support.build(source), library)
    support.run([*prefix, *command], cwd=support.scratch_directory(), check=True)
    samples = recorder.samples()
    for name in "second_wait", "wait_in_library":
        assert total(samples, name, "off_cpu_ns") > 400 * MS, name


def test_a_window_takes_samples_only_when_asked(recorder):
    library = support.preload("long_wait", {"HWPROF_OUTPUT": f"{support.scratch_directory()}/"})
    with running(*library, habits(), "pool", 0, 10**6) as target:
        target.stdout.readline()
        _, samples = recorder.run("-p", target.pid, "--sample", 999, "--", "sleep", 0.3)
        assert total(samples, "long_wait", "off_cpu_ns") > 0
        assert support.function(support.report(recorder.folder), "long_wait")["calls"] > 0
        plain = recorder_for(recorder.method)
        support.run(plain.command("-p", target.pid, "-d", "100ms"), check=True)
        assert "samples" not in support.report(plain.folder)


@pytest.mark.slow
def test_ptrace_gives_system_calls_no_more_than_the_system_time():
    truth, samples = recorder_for("ptrace").run(habits(), "chatter", 200000)
    in_calls = total(samples, "read") + total(samples, "write")
    assert 0 < in_calls / all_cpu(samples) < truth["system"] / truth["cpu"] + 0.15


@pytest.mark.long
def test_ptrace_widens_the_margins_where_few_samples_carry_the_weight():
    truth_ns, covered = 100 * MS, 0
    for _ in range(10):
        _, samples = recorder_for("ptrace").run(habits(), "phases", 100)
        rows = [row["cpu_ns"] for row in samples["functions"] if row["name"].endswith("_phase")]
        covered += sum(abs(row["total"] - truth_ns) <= 1.5 * row["total_margin"] for row in rows)
    assert covered >= 16


def test_a_function_that_is_inlined_everywhere_turns_sampling_on(tmp_path):
    for name in "inlined", "large":
        command = [shares(), 5, "paced"]
        support.hwprof("record", "-o", tmp_path / name, "-f", name, *command, check=True)
    assert total(support.report(tmp_path / "inlined")["samples"], "inlined") > 0
    assert "samples" not in support.report(tmp_path / "large")


def test_an_inlined_function_behind_a_wrapper_turns_sampling_on(recorder):
    is_sampled = "grep -qs hwp-sampler /proc/$PPID/task/*/comm"
    script = f"sleep 0.05; until {is_sampled}; do {shares()} 10; done; {shares()} 5 paced; true"
    _, samples = recorder.run("-f", "inlined", "sh", "-c", script)
    assert total(samples, "inlined") > 0
    assert "estimates lack up to its first" in str(support.report(recorder.folder)["warnings"])


def test_a_wrapper_alone_turns_no_sampling_on(tmp_path):
    script = f"{shares()} 10; true"
    support.hwprof("record", "-o", tmp_path, "-f", "large", "sh", "-c", script, check=True)
    assert "samples" not in support.report(tmp_path)


def test_the_injector_attaches_while_ptrace_samples():
    recorder = recorder_for("ptrace")
    with running(habits(), "compute", 10**5) as target:
        await_computing(target)
        with support.background(recorder.command("-p", target.pid, "--sample", 10000)):
            for _ in range(4):
                options = ("-f", "burn", "-d", "10ms", "-o", f"{support.scratch_directory()}/")
                support.hwprof("record", "-p", target.pid, *options, check=True)


def test_another_event_is_sampled_or_refused_with_the_reason(tmp_path):
    recorder = recorder_for("perf")
    _, samples = recorder.run("-e", "page-faults", habits(), "short_lives", 50)
    assert samples["event"] == "page-faults"
    for event, words in ("cylces", "cycles"), ("cycles,instructions", "one event"):
        done = support.run(recorder.command("-e", event, "touch", recorder.folder / "ran"))
        assert done.returncode == 2 and words in done.stderr
    assert not (recorder.folder / "ran").exists()


def test_without_locked_memory_or_descriptors_it_still_samples():
    recorder = recorder_for("ptrace")
    with running(habits(), "pool", 300, 10**6) as target:
        await_idle_threads(target)
        command = Recorder("perf", recorder.folder).command("-p", target.pid, "-d", "100ms")
        support.run(["prlimit", "--nofile=300", "--memlock=0", *command], check=True)
    assert total(recorder.samples(), "idle", "off_cpu_ns") > 300 * 90 * MS


@pytest.mark.parametrize("method", ["perf", pytest.param("ptrace", marks=pytest.mark.slow)])
def test_a_setuid_program_keeps_its_privileges(method):
    if os.geteuid():
        support.machine_lacks("root, to make a setuid program")
    recorder = recorder_for(method)
    setuid = shutil.copy(habits(), support.scratch_directory())
    os.chmod(setuid, 0o4755)
    if support.run([*support.unprivileged(), setuid, "expect_root", 0]).returncode:
        support.machine_lacks("setuid programs in the temporary folder")
    # The usual filter would forbid new privileges, so hwprof alone is denied its events.
    denial = support.build("sampling/no_perf.c", "-shared", "-fPIC")
    prefix = support.preload_into_hwprof(denial)
    runs = 100 if method == "ptrace" else 5
    command = Recorder("perf", recorder.folder).command(
        "--sample", 10000, habits(), "late_execs", runs, setuid, "expect_root", 0
    )
    support.run([*(prefix if method == "ptrace" else []), *command], check=True)
    assert total(recorder.samples(), "burn") > 0
