"""include/hwprof.h, from C and C++."""

import re

import pytest
import support

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-D_DEFAULT_SOURCE"]


def program(*flags, compiler="gcc"):
    return support.build("probe/regions.c", *flags, compiler=compiler)


def profile(mode, directory, funcs="leaf"):
    return support.profile_unharmed([program(), mode], funcs, directory)


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", ["-std=c99", "-no-pie", "-fno-pie"]), ("g++", ["-std=c++11"])],
)
def test_regions_nest_with_functions_and_need_no_link_flag(tmp_path, compiler, flags):
    built = program(*STRICT, *flags, compiler=compiler)
    run = support.profile_unharmed([built, "nest"], "leaf", tmp_path)
    report = run.report()
    rows = {row["name"]: row for row in report["functions"]}
    assert run.stdout == "done\n"
    assert {name: row["calls"] for name, row in rows.items()} == {
        "request": 5,
        "<phase 0>": 3,
        "<phase 1>": 2,
        "leaf": 5,
        "reply": 4,
        "never ends": 1,
    }
    assert rows["never ends"]["open"] == 1
    request, leaf = (rows[name]["counters"]["time-ns"] for name in ("request", "leaf"))
    assert request["total"] - request["self"] >= leaf["total"] >= 5e6


def test_a_static_program_links_and_runs():
    assert support.run([program("-static"), "nest"], check=True).returncode == 0


def test_regions_need_no_selector(tmp_path):
    run = profile("nest", tmp_path, funcs="")
    assert support.function(run.report(), "request")["measured"] == 5
    assert len(run.stderr.splitlines()) == 1


def test_misuse_gives_no_wrong_figure(tmp_path):
    run = profile("misuse", tmp_path)
    report = run.report()
    assert sorted(row["name"] for row in report["functions"]) == ["first", "leaf", "second"]
    first = support.function(report, "first")
    assert first["open"] == 0 and first["counters"] == {}
    assert support.function(report, "second")["counters"]["time-ns"]["total"] >= 1e6
    assert "255 bytes" in run.stderr


def test_a_program_stops_starts_and_resets_itself(tmp_path):
    report = profile("control", tmp_path).report()
    whole, leaf = (support.function(report, name) for name in ("whole", "leaf"))
    assert (whole["calls"], leaf["calls"]) == (1, 3)
    # Each of its two long sleeps is a switch that must be left out.
    assert whole["counters"]["time-ns"]["total"] >= leaf["counters"]["time-ns"]["total"] >= 3e6
    assert whole["counters"]["time-ns"]["self"] < 200e6


def test_a_thread_reads_its_own_counters(tmp_path):
    run = profile("read", tmp_path)
    read = {name: int(value) for name, value in re.findall(r"^([\w-]+)=(\d+)$", run.stderr, re.M)}
    available = [event["name"] for event in run.report()["events"] if event["status"] == "ok"]
    assert list(read) == available
    assert read["time-ns"] >= 19e6 and read["cpu-time-ns"] < read["time-ns"]
    assert read["context-switches"] >= 1


@pytest.mark.slow
def test_the_rust_example_records_its_regions(tmp_path):
    example = support.build(support.ROOT / "examples" / "regions.rs", "-Dwarnings")
    run = support.profile_unharmed([example], "", tmp_path)
    assert support.function(run.report(), "batch")["measured"] == 10
