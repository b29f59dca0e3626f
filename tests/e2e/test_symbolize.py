"""Names for native frames, however the program was built and wherever its symbols are."""

import os
import shutil

import pytest

import exports
import go_support
import support

INLINED = ";main;serve;relay;hand_on;store "


def stack(run, **options):
    return support.hwprof("export", "--format=folded", *run.recordings, check=True, **options)


def record(program):
    return exports.record([program], "store", stacks="all")


@pytest.mark.parametrize(
    "compiler, flag",
    [
        ("gcc", "-gdwarf-4"),
        ("gcc", "-gz"),
        ("gcc", "-no-pie"),
        ("gcc", "-flto"),
        pytest.param("clang", "-O0", marks=pytest.mark.slow),
    ],
)
def test_inlined_frames_are_found(compiler, flag):
    program = support.build("export/shop.c", flag, compiler=compiler)
    assert INLINED in stack(record(program)).stdout


def test_symbols_alone_name_what_was_not_inlined():
    run = record(support.build("export/shop.c", "-g0"))
    assert ";main;serve;relay;store " in stack(run).stdout


def test_a_debug_file_is_found_by_its_link():
    program = exports.copy_of_shop()
    objcopy = support.need("objcopy")
    support.run([objcopy, "--only-keep-debug", program, f"{program}.debug"], check=True)
    support.run([objcopy, "-S", f"--add-gnu-debuglink={program}.debug", program], check=True)
    assert INLINED in stack(record(program)).stdout


def test_a_program_that_has_moved_is_found_in_the_debug_path(tmp_path):
    program = exports.copy_of_shop()
    run = record(program)
    shutil.move(program, tmp_path)
    os.mkfifo(program)  # nor does what has taken its place hold the export up
    without = stack(run)
    assert "relay" not in without.stdout and "HWPROF_DEBUG_PATH" in without.stderr
    assert INLINED in stack(run, env={"HWPROF_DEBUG_PATH": tmp_path}).stdout


def test_a_program_without_a_build_id_is_not_trusted():
    done = stack(record(support.build("export/shop.c", "-Wl,--build-id=none")))
    assert "relay" not in done.stdout and "no build id" in done.stderr


@pytest.mark.slow
def test_a_go_program_is_known_by_its_own_build_id():
    program = go_support.build("unwind/measured.go", "-ldflags=-s -w")
    recording = support.scratch_directory() / "run.hwp"
    record = ["record", "-o", recording, "-f", "main.short", "--", program]
    support.hwprof(*record, env={"HWPROF_STACKS": "all"}, check=True)
    folded = support.hwprof("export", "--format=folded", recording, check=True)
    assert "main.main;main.request;main.short" in folded.stdout
