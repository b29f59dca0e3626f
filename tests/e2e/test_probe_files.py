"""Where recordings go, and what the library shows of itself to a host."""

import re
import socket
import stat
import subprocess

import support

STEPS = "probe/steps.c"


def profile_to(output, directory, *arguments):
    command = [support.build(STEPS), *arguments]
    return support.profile(command, "take_step", directory, env={"HWPROF_OUTPUT": output})


def test_a_short_run_leaves_a_small_private_file_and_says_where(tmp_path):
    run = profile_to(None, tmp_path)
    [path] = run.recordings
    assert re.fullmatch(r"hwprof\.\d+\.hwp", path.name) and str(path) in run.stderr
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and path.stat().st_size < 1 << 20


def test_quiet_prints_nothing(tmp_path):
    env = {"HWPROF_QUIET": 1, "HWPROF_RING": "bad"}
    run = support.profile([support.build(STEPS)], "take_step,missing", tmp_path, env=env)
    assert run.stderr == "" and len(run.recordings) == 1


def test_a_pattern_is_filled_in_and_its_folders_are_made(tmp_path):
    profile_to("runs/%h/%e-%p-100%%.hwp", tmp_path)
    [path] = (tmp_path / "runs" / socket.gethostname()).iterdir()
    assert re.fullmatch(r"steps-\d+-100%\.hwp", path.name)


def test_a_program_goes_by_the_link_that_started_it(tmp_path):
    link = tmp_path / "server"
    link.symlink_to(support.build(STEPS))
    run = support.profile([link], "take_step", tmp_path, env={"HWPROF_OUTPUT": "%e.hwp"})
    assert [path.name for path in run.recordings] == ["server.hwp"]
    assert run.report()["processes"][0]["program"] == str(link)


def test_a_folder_gets_the_usual_name_whatever_the_working_directory_is_called(tmp_path):
    odd = tmp_path / "100%p"
    (odd / "old").mkdir(parents=True)
    for folder in "old", "new/":
        profile_to(folder, odd)
        assert len(list((odd / folder).glob("hwprof.*.hwp"))) == 1


def test_an_earlier_run_is_replaced_but_no_other_file(tmp_path):
    (tmp_path / "notes.hwp").write_text("mine")
    profile_to("notes.hwp", tmp_path)
    profile_to("out.hwp", tmp_path, 1)
    run = profile_to("out.hwp", tmp_path, 2)
    assert [path.name for path in run.recordings] == ["notes.2.hwp", "notes.hwp", "out.hwp"]
    assert (tmp_path / "notes.hwp").read_text() == "mine"
    assert support.function(support.report(tmp_path / "out.hwp"), "take_step")["calls"] == 4


def test_the_file_of_a_live_process_is_left_alone(tmp_path):
    waiting = [support.build(STEPS), 1, "touch ready; read line"]
    command = [*support.preload("take_step", {"HWPROF_OUTPUT": "out.hwp"}), *waiting]
    with support.background(command, cwd=tmp_path, stdin=subprocess.PIPE):
        support.wait_for((tmp_path / "ready").exists)
        run = profile_to("out.hwp", tmp_path)
    assert [path.name for path in run.recordings] == ["out.2.hwp", "out.hwp"]


def test_children_record_into_the_folder_of_their_run_and_are_silent_without_a_match(tmp_path):
    run = profile_to("out.hwp", tmp_path, 1, f"cd / && ls >/dev/null && ! {support.build(STEPS)} 3")
    assert [path.name for path in run.recordings] == ["out.2.hwp", "out.hwp"]
    assert support.function(run.report(), "take_step")["calls"] == 8
    assert len(run.stderr.splitlines()) == 1


def test_a_wrapper_script_does_not_blame_the_selectors(tmp_path):
    run = support.profile(["bash", "-c", f"{support.build(STEPS)}; true"], "take_step", tmp_path)
    assert "matches nothing" not in run.stderr and run.report()["skipped"] == []


def test_the_library_exports_one_name_and_needs_only_libc():
    symbols = support.run(["nm", "-D", "--defined-only", support.LIBRARY], check=True).stdout
    assert [line.split()[-1] for line in symbols.splitlines()] == ["hwprof_interface"]
    dynamic = support.run(["readelf", "-d", support.LIBRARY], check=True).stdout
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]


def test_the_libraries_behind_it_stay_out_of_the_hosts_lookup(tmp_path):
    names = ["elf_version", "ZydisDecoderInit", "hwprof_planner", "_Ux86_64_step", "_Unwind_Resume"]
    script = f"import ctypes; print([hasattr(ctypes.CDLL(None), name) for name in {names}])"
    command, env = ["/usr/bin/python3", "-c", script], {"HWPROF_STACKS": "all"}
    run = support.profile_unharmed(command, "Py_BytesMain", tmp_path, env=env)
    assert "True" not in run.stdout and run.report()["functions"]


def function_text(listing, name):
    return listing.partition(f"<{name}>:")[2].partition("\n\n")[0]


def test_only_the_code_that_saves_vector_registers_names_them():
    listing = support.run(["objdump", "-d", support.LIBRARY], check=True).stdout
    users = {
        block.split(">:")[0].split("<")[-1]
        for block in listing.split("\n\n")
        if re.search(r"%[xyz]mm|\s[qv]\d+[,.]", block)
    }
    assert "probe_enter" in listing
    assert users <= {"arch_call_aside", "arch_float_argument", "arch_go_point"}
    # One only reads the registers, and the other uses the one that Go always leaves zero.
    assert not re.search(r",%[xyz]mm", function_text(listing, "arch_float_argument"))
    assert set(re.findall(r"%[xyz]mm\d+", function_text(listing, "arch_go_point"))) <= {"%xmm15"}


def test_children_whose_environment_lacks_the_run_keep_their_recordings(tmp_path):
    child = f"env -u HWPROF_RUN {support.build(STEPS)} 1"
    run = profile_to("out.hwp", tmp_path, 1, f"{child}; {child}; {child}; true")
    assert support.function(run.report(), "take_step")["calls"] == 8
