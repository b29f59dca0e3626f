"""`record --auto` chooses functions from samples, and measures them in the same run."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import support

SERVER = "auto/server.c"


def selectors_in(messages):
    (command,) = re.findall(r"^ +(hwprof record -f .*)$", messages, re.M)
    return shlex.split(command)[-1].split(",")


def so_far(target, name, figure="calls"):
    done = support.hwprof("report", "--format", "json", "-f", name, target)
    rows = json.loads(done.stdout)["functions"] if done.returncode == 0 else []
    return sum(row[figure] for row in rows)


def await_choice(target, tiny_function="hash_byte"):
    """Until the request path is measured, and the tiny function has been tried and dropped."""

    def has_chosen():
        tiny, requests = so_far(target, tiny_function), so_far(target, "parse")
        support.wait_for(lambda: so_far(target, "execute") > 100, "measured requests")
        moved_on = so_far(target, "parse") > requests
        return moved_on and 0 < tiny == so_far(target, tiny_function)

    support.wait_for(has_chosen, "the choice")


def code_mappings(pid):
    """Of the server. Its exec maps the file's other parts first."""
    ranges = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return [words for words in ranges if "x" in words[1] and words[-1].endswith("/server")]


def patched_places(pid):
    """The blocks of 16 bytes in which the server's code differs from its file."""
    code = code_mappings(pid)[0]
    start, end = (int(address, 16) for address in code[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory, open(code[-1], "rb") as file:
        memory.seek(start)
        file.seek(int(code[2], 16))
        pairs = zip(memory.read(end - start), file.read())
    return {offset // 16 for offset, (now, original) in enumerate(pairs) if now != original}


@pytest.mark.parametrize("denies_perf", [False, True])
def test_a_command_gets_its_request_path_measured_after_its_start_up(tmp_path, denies_perf):
    prefix = support.confine("perf-denied") if denies_perf else []
    record = [support.HWPROF, "record", "--auto", "-o", tmp_path / "run.hwp"]
    command = [*prefix, *record, "--", support.build(SERVER), tmp_path / "stop"]
    with support.background(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        await_choice(tmp_path / "run.hwp")
        # A callee counts as inside its caller's self time only if its trial was a small part of it.
        trial_ns = so_far(tmp_path / "run.hwp", "hash_byte", "measured_for_ns")
        support.wait_for(
            lambda: so_far(tmp_path / "run.hwp", "parse", "measured_for_ns") > 3 * trial_ns
        )
        (tmp_path / "stop").touch()
        output, messages = run.communicate(timeout=support.TIMEOUT_S)
    assert run.returncode == 0, messages
    chosen = selectors_in(messages)
    assert {"handle", "parse", "execute"} <= set(chosen), messages
    assert not {"hash_byte", "dispatch"} & set(chosen), "too short, and a mere wrapper"
    assert "Inside the self time of execute" in messages

    assert [path.name for path in tmp_path.glob("*.hwp")] == ["run.hwp"]
    report = support.report(tmp_path / "run.hwp")
    execute = support.function(report, "execute")
    assert 100 < execute["calls"] < int(output)
    called = {row["name"] for row in report["functions"] if row["calls"]}
    assert set(chosen) <= called, "a function that was never weighed"
    assert execute["measured_for_ns"] < report["duration_ns"]
    assert {Path(thread["program"]).name for thread in report["samples"]["threads"]} == {"server"}
    assert len({thread["tid"] for thread in report["samples"]["threads"]} - {0}) == 1
    sampled = {row["name"]: row for row in report["samples"]["functions"]}
    inside = {part.get("name") for part in sampled["parse"]["inside"]}
    assert "hash_byte" in inside and not {"execute", "spin"} & inside

    again = ["record", "--no-report", "-f", ",".join(chosen), "-o", tmp_path / "again.hwp"]
    support.hwprof(*again, "--", support.build(SERVER), tmp_path / "stop", check=True)
    assert support.report(tmp_path / "again.hwp")["skipped"] == []


def test_a_change_that_fails_once_is_still_made(tmp_path):
    folder, failed = support.scratch_directory(), tmp_path / "failed"
    support.copy_library(folder)
    library, injector = folder / support.LIBRARY.name, folder / support.INJECTOR.name
    injector.write_text(
        f'#!/bin/sh\nmkdir {failed} 2>/dev/null && exit 1\nrmdir {failed}\n'
        f'exec {support.INJECTOR} "$@"\n'
    )
    record = [support.HWPROF, "record", "--auto", "-o", tmp_path / "run.hwp"]
    command = [*record, "--", support.build(SERVER), tmp_path / "stop"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with support.background(command, env={"HWPROF_LIBRARY": library}, **pipes) as run:
        await_choice(tmp_path / "run.hwp")
        (tmp_path / "stop").touch()
        messages = run.communicate(timeout=support.TIMEOUT_S)[1]
    assert run.returncode == 0 and "not measured" not in messages, messages


def server_behind_a_link(folder, build_id):
    """Its code is in libserver.so.1.2, which the loader opens as libserver.so.1. Its program has a
    hash_byte too, so a selector for the library's has to name the module."""
    flags = ["-Dmain=serve", "-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libserver.so.1"]
    library = support.build(SERVER, *flags, f"-Wl,--build-id={build_id}", name="libserver.so.1.2")
    (folder / "libserver.so.1").symlink_to(library)
    return support.build("auto/launcher.c", library, f"-Wl,-rpath,{folder}")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_the_calls_of_a_library_that_is_loaded_through_a_link_are_weighed(tmp_path, build_id):
    recording = tmp_path / "run.hwp"
    record = [support.HWPROF, "record", "--auto", "-o", recording]
    command = [*record, "--", server_behind_a_link(tmp_path, build_id), tmp_path / "stop"]
    with support.background(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        await_choice(recording, "hash_byte@libserver")
        (tmp_path / "stop").touch()
        messages = run.communicate(timeout=support.TIMEOUT_S)[1]
    assert not [chosen for chosen in selectors_in(messages) if "hash_byte@libserver" in chosen]
    sampled = support.report(recording)["samples"]["functions"]
    assert [row for row in sampled if row["name"] == "execute" and "inside" in row]


@pytest.mark.parametrize("sampling", ["off", "999"])
def test_a_linked_library_is_selected_by_either_of_its_names(tmp_path, sampling):
    library = support.build(SERVER, "-Dmain=serve", "-shared", "-fPIC", "-Wl,-soname,libfront.so.1")
    real = shutil.copy(library, tmp_path / "libback.so.1.2")
    link, recording = tmp_path / "libfront.so.1", tmp_path / "run.hwp"
    link.symlink_to(real)
    launcher = support.build("auto/launcher.c", library, f"-Wl,-rpath,{tmp_path}")
    listed = support.hwprof("list", launcher, "spin@libback.so.1.2").stdout
    assert "inlined everywhere" in listed
    options = ["-f", "load_tables@libback.so.1.2", "--sample", sampling, "-o", recording]
    support.hwprof("record", *options, "--", launcher, tmp_path, check=True)
    if sampling != "off":
        link.unlink()  # as on another machine
    for selector in ["load_tables@libback.so.1.2", "load_tables@libfront.so.1"]:
        assert so_far(recording, selector) == 1
        if sampling != "off":
            support.hwprof("report", "--samples", "-f", selector, recording, check=True)


def test_the_choice_leaves_out_the_build_of_cargo_run(tmp_path):
    server, stop = support.build(SERVER), tmp_path / "stop"
    stop.touch()
    shutil.copy(server, tmp_path / "rustc")
    shutil.copy("/bin/sh", tmp_path / "cargo")
    (tmp_path / "run").write_text("./rustc stop; ./rustc stop; /bin/sleep 0.01; exit")
    done = support.hwprof("record", "--auto", "--", "./cargo", "run", cwd=tmp_path, check=True)
    assert "load_tables" not in done.stderr


@pytest.mark.parametrize("measured", [None, "dispatch"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.long
def test_a_running_process_is_left_as_it_was(tmp_path, measured, ending):
    prefix = support.preload(measured, {"HWPROF_QUIET": 1}) if measured else []
    command = [*prefix, support.build(SERVER), tmp_path / "stop"]
    with support.background(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        support.wait_for(lambda: code_mappings(server.pid), "the server")
        if measured:
            support.wait_for(lambda: so_far(server.pid, measured), "a request")
        before = patched_places(server.pid)
        record = [support.HWPROF, "record", "--auto", "-p", server.pid]
        with support.background(record, cwd=tmp_path, stderr=subprocess.PIPE) as run:
            await_choice(server.pid)
            assert patched_places(server.pid) != before
            run.send_signal(ending)
            messages = run.communicate(timeout=support.TIMEOUT_S)[1]
        assert ending == signal.SIGKILL or "execute" in selectors_in(messages)
        assert patched_places(server.pid) == before, messages
        (tmp_path / "stop").touch()
        assert int(server.communicate(timeout=support.TIMEOUT_S)[0]) > 100


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_samples_that_end_before_the_calls_say_so(tmp_path, ending):
    record = [support.HWPROF, "record", "--no-report", "-f", "handle", "--sample", 99]
    command = [*record, "--", support.build(SERVER), "stop"]
    with support.background(command, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        support.wait_for(
            lambda: [path for path in tmp_path.glob("*.samples.hwp") if path.stat().st_size]
        )
        run.send_signal(ending)
        run.wait(support.TIMEOUT_S)
        (tmp_path / "stop").touch()
        run.stdout.read()
    said = support.hwprof("report", tmp_path, check=True).stdout
    assert ("samples cover only the first" in said) == (ending == signal.SIGKILL)


def test_a_run_that_is_too_short_to_choose_says_so_and_has_its_samples(tmp_path):
    done = support.hwprof("record", "--auto", "--", "sleep", "0.05", cwd=tmp_path, check=True)
    assert "no function both had" in done.stderr or "the run was over before" in done.stderr
    assert support.report(tmp_path)["samples"]["off_cpu_ns"] > 0
    unreported = support.hwprof("record", "--auto", "--no-report", "true", cwd=tmp_path, check=True)
    assert "no function is selected" not in done.stderr + unreported.stderr


@pytest.mark.parametrize("options", [["-r", "2"], ["--sample", "off"], ["--sample-event", "cs"]])
def test_options_that_defeat_the_choice_are_refused(tmp_path, options):
    done = support.hwprof("record", "--auto", *options, "--", "true", cwd=tmp_path)
    assert done.returncode == 2 and "--auto" in done.stderr


@pytest.mark.slow
def test_redis_gets_its_request_path_measured(tmp_path):
    def ask(*words):
        return support.run([support.need("redis-cli"), "-s", "socket", *words], cwd=tmp_path).stdout

    server = [support.need("redis-server"), "--port", 0, "--unixsocket", "socket", "--save", ""]
    load = [support.need("redis-benchmark"), "-s", "socket", "-t", "hset", "-n", 10_000, "-q"]
    with support.background([*server, "--logfile", "log"], cwd=tmp_path) as redis:
        support.wait_for(lambda: ask("ping") == "PONG\n", "Redis")
        record = [support.HWPROF, "record", "--auto", "-p", redis.pid]
        with support.background(record, cwd=tmp_path, stderr=subprocess.PIPE) as run:
            sent = 0
            while so_far(redis.pid, "readQueryFromClient") <= 15_000:
                assert sent < 1_000_000, "the request path was never chosen"
                support.run(load, cwd=tmp_path, check=True)
                sent += 10_000
            run.send_signal(signal.SIGINT)
            messages = run.communicate(timeout=support.TIMEOUT_S)[1]
        assert run.returncode == 0 and f"calls={sent}," in ask("info", "commandstats")
    assert "readQueryFromClient" in selectors_in(messages)
    calls = support.function(support.report(tmp_path), "readQueryFromClient")["calls"]
    assert 15_000 < calls < 1.1 * sent  # connections are read once more as they close


@pytest.mark.slow
def test_ceph_gets_its_write_path_measured_and_not_just_its_start_up(tmp_path):
    record = [support.HWPROF, "record", "--auto", "--no-report", "-o", tmp_path / "osd.hwp", "--"]
    said = support.ceph("bluestore", record, tmp_path)
    assert (said["writes"], said["osd_exit_status"]) == (10000, 0)
    rows = support.report(tmp_path / "osd.hwp")["functions"]
    busy = " ".join(row["name"] for row in rows if row["calls"] > 1000)
    assert re.search(r"PrimaryLogPG::(do_op|do_request|execute_ctx)|OSD::dequeue_op", busy), busy
    assert "BlueStore::" in busy or "rocksdb::" in busy, busy
