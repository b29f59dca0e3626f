"""The benchmark's statistics, and that its sections run. How fast hwprof is, is not asserted."""

import importlib.util
import re
import sys

import pytest
import support

specification = importlib.util.spec_from_file_location("figures", support.ROOT / "bench/figures.py")
figures = sys.modules["figures"] = importlib.util.module_from_spec(specification)
specification.loader.exec_module(figures)
Row, Series = figures.Row, figures.Series


@pytest.mark.parametrize("count, ranks", [(5, None), (6, (1, 6)), (9, (2, 8)), (25, (8, 18))])
def test_the_medians_interval_has_the_sign_tests_ranks(count, ranks):
    assert Series(tuple(range(count, 0, -1))).interval() == ranks


def test_a_ratio_pairs_the_values_of_each_round():
    row = Row("ratio", Series((10, 40, 90)) / Series((10, 10, 30)), at_most=2)
    assert row.cells() == ["ratio", "3", "too few rounds", "≤ 2", "inconclusive"]


@pytest.mark.parametrize(
    "values, verdict",
    [
        ((1, 2, 2, 3, 3, 4), "met"),
        ((1, 2, 2, 3, 3, 5), "inconclusive"),
        ((-20, 5, 8, 9, 12, 34), "inconclusive"),
        ((5, 6, 8, 9, 12, 34), "**missed**"),
        ((1, 1, 1, 1, 1), "inconclusive"),
    ],
)
def test_a_goal_is_met_or_missed_only_by_the_whole_interval(values, verdict):
    assert Row("loss", Series(values), "%", 4).cells()[-1] == verdict


def test_a_count_of_trials_is_judged_as_it_stands():
    verdicts = [Row("wrong", Series((n,)), at_most=2, exact=True).cells()[-1] for n in (2, 3)]
    assert verdicts == ["met", "**missed**"]


def test_what_could_not_be_measured_meets_no_goal():
    def absent():
        raise figures.Unavailable("no PMU")

    got = figures.interleave(3, {"ours": lambda: 1, "theirs": absent})
    row = Row("ratio", got["ours"] / got["theirs"], at_most=2)
    assert row.cells() == ["ratio", "not measured", "no PMU", "≤ 2", ""]


def test_an_unknown_section_is_refused_with_the_choices():
    done = support.run([support.ROOT / "bench/run", "cal"])
    assert done.returncode == 2 and "choose from call, " in done.stderr


def section_names():
    usage = support.run([support.ROOT / "bench/run", "--help"], check=True).stdout
    names = re.findall(r"^  (\w+) ", usage.partition("sections:")[2], re.M)
    assert "call" in names
    return names


@pytest.mark.slow
@pytest.mark.whole_build
@pytest.mark.parametrize("name", section_names())
def test_every_section_gives_a_table(name):
    for tool in ("uftrace", "redis-server", "ceph-osd"):
        support.need(tool)
    command = [support.ROOT / "bench/run", "--quick", "--rounds", "1", name]
    done = support.run(command, env={"HWPROF_BUILD": support.BUILD}, timeout=900)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    assert re.search(r"^\| .* \| -?[\d,.]+ ", done.stdout, re.M), done.stdout
