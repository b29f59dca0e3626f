"""Every case of tests/acceptance/cases and tests/cases, by the runner that defines their form."""

import os
import platform
import re
import sys
from pathlib import Path

import go_support
import pytest
import support

FOLDERS = [support.ACCEPTANCE / "cases", support.ROOT / "tests" / "cases"]
SLOW_COMPILERS = {".go": "go", ".rs": "rustc"}
LONG = {"counter_churn", "every_instruction", "exact_counters", "many_fibers", "many_long_jumps"}


def cases():
    for source in sorted(path for folder in FOLDERS for path in folder.glob("*.*")):
        text = source.read_text()
        arch = re.search(r"^(?://|#) arch: (.*)$", text, re.M)
        if arch and arch[1] != platform.machine():
            continue
        slow = source.suffix in SLOW_COMPILERS or re.search(r"^(?://|#) slow: ", text, re.M)
        marks = [pytest.mark.slow] if slow else [pytest.mark.long] if source.stem in LONG else []
        yield pytest.param(source, id=source.stem, marks=marks)


def check_case(source, settings):
    if source.suffix in SLOW_COMPILERS:
        support.need(SLOW_COMPILERS[source.suffix])
    if "g++ clang++" in source.read_text():
        support.need("clang++")
    if re.search(r"^(?://|#) needs: root$", source.read_text(), re.M) and os.geteuid():
        pytest.skip("needs root")
    path = "/usr/bin:" + os.environ["PATH"]
    if support.needs_current_rust(source):
        path = f"{Path(support.current_rust()).parent}:{path}"
    done = support.run(
        [sys.executable, support.ACCEPTANCE / "run", support.BUILD, source],
        env={"PATH": path} | settings,
        timeout=600,
    )
    assert done.stdout.endswith(" 0 failed, 0 skipped\n"), done.stdout + done.stderr
    assert done.returncode == 0


@pytest.mark.parametrize("source", cases())
def test_case(source):
    check_case(source, {})


@pytest.mark.parametrize("source", [case for case in cases() if case.values[0].suffix == ".go"])
def test_case_with_the_current_go(source):
    folder = Path(support.current_go()).parent
    check_case(source, go_support.ENVIRONMENT | {"PATH": f"{folder}:/usr/bin:/bin"})


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        pytest.param(source, id=source.stem)
        for source in (case.values[0] for case in cases())
        if source.parent == FOLDERS[0] and source.suffix != ".sh"
        if "// launch: simpmu" not in source.read_text()
    ],
)
def test_case_while_taking_stacks(source):
    check_case(source, {"HWPROF_STACKS": "100"})
