"""--fail-above does not pass for want of a function, and diff marks what it cannot compare."""

import functools
import json

import pytest
import support
from synthetic import MATCHED, SKIPPED, Recording

BOTH = "codec_encode,codec_decode"
GATE = "time-ns=100000%"  # no rise is at issue here
FOLDING = ("-ffunction-sections", "-fno-ipa-icf", "-fuse-ld=gold", "-Wl,--icf=all")
INCOMPLETE = 16


@functools.cache
def runs(funcs, *flags, arguments=(), source="diff/builds.c"):
    directory = support.scratch_directory()
    for _ in range(3):
        support.profile([support.build(source, *flags), *arguments], funcs, directory)
    return directory


def diff(*arguments):
    done = support.hwprof("diff", "--format", "json", *arguments)
    document = json.loads(done.stdout)
    assert done.returncode == document["failed"]
    return document


def gaps(*arguments, gate=GATE):
    """What failed the gate, with the reasons, and the names of what was only listed."""
    document = diff("--fail-above", gate, *arguments)
    failed = {gap["name"]: gap["reason"] for gap in document["unchecked"] if gap["fails"]}
    assert document["failed"] == bool(failed)
    return failed, [gap["name"] for gap in document["unchecked"] if not gap["fails"]]


def row(document, name):
    return next(row for row in document["functions"] if row["name"] == name)


def synthetic(directory, fill):
    """Three runs that call steady(). `fill` gets each one's recording, thread and number."""
    directory.mkdir()
    for run in range(3):
        recording = Recording(["allocs"], run_id=hash((directory, run)) % 2**60 | 1)
        thread = recording.thread()
        thread.call("steady", 100, 1, times=10)
        for name in "steady", "odd":
            recording.note(MATCHED, name)
        fill(recording, thread, run)
        recording.save(directory / f"{run}.hwp")
    return directory


def plain(recording, thread, run):
    thread.call("odd", 100, 1, times=10)


@pytest.mark.parametrize(
    "flag, words", [("-DREMOVED", "not measured in the {} runs"), ("-DIDLE", "no {} run called it")]
)
def test_a_named_function_that_either_side_lacks_fails(flag, words):
    whole, lacking = runs(BOTH), runs(BOTH, flag)
    assert gaps(whole, whole) == ({}, [])
    for sides, side in ((whole, lacking), "new"), ((lacking, whole), "base"):
        failed, _ = gaps(*sides)
        assert list(failed) == ["codec_encode"] and words.format(side) in failed["codec_encode"]
    text = support.hwprof("diff", "--fail-above", GATE, whole, lacking).stdout
    assert "FAILED: codec_encode cannot be checked" in text and "Passed" not in text
    assert not diff(whole, lacking)["failed"]


@pytest.mark.parametrize("selector", ["codec_encod", "linger", "nothing_*", "/^ling/"])
def test_a_selector_with_no_call_on_either_side_fails(selector):
    side = runs(f"codec_decode,{selector}")
    assert list(gaps(side, side)[0]) == [selector]


def test_a_misspelt_function_option_fails_and_a_right_one_excuses_the_rest():
    sides = runs(BOTH), runs(BOTH, "-DREMOVED")
    for narrowing in "codec_decode", "!codec_encode", "*decode":
        assert gaps("--function", narrowing, *sides) == ({}, [])
    assert list(gaps("--function", "codec_*", *sides)[0]) == ["codec_encode"]
    assert list(gaps("--function", "codec_decode,codec_encod", *sides)[0]) == ["codec_encod"]


def test_selectors_of_a_file_count_after_the_file_is_gone(tmp_path):
    (tmp_path / "list").write_text("codec_decode\nlinger\n")
    side = runs(f"@{tmp_path}/list")
    (tmp_path / "list").unlink()
    assert list(gaps(side, side)[0]) == ["linger"]


def test_a_glob_fails_only_when_none_of_its_functions_is_checked():
    assert gaps(runs("codec_*"), runs("codec_*", "-DREMOVED")) == ({}, ["codec_encode"])
    funcs = "*encode,codec_decode"
    assert list(gaps(runs(funcs), runs(funcs, "-DIDLE"))[0]) == ["*encode"]


def test_a_gate_with_nothing_to_check_says_which_function_is_missing():
    done = support.hwprof("diff", "--fail-above", GATE, runs("*encode"), runs("*encode", "-DIDLE"))
    assert done.returncode == 2 and "codec_encode: no new run called it" in done.stderr


def test_a_call_that_was_cut_short_is_a_bound_and_fails():
    side = runs("linger,codec_decode", arguments=("die",))
    assert "only a bound" in gaps(side, side)[0]["linger"]
    finding = row(diff(side, side), "linger")["events"]["time-ns"]
    assert (finding["new_bound"], finding["verdict"]) == ("lower", "not-comparable")


def test_figures_that_are_skipped_rare_or_incomplete_fail(tmp_path):
    def skipped(recording, thread, run):
        recording.note(SKIPPED, "odd", "it is too short")

    def rare(recording, thread, run):
        if run == 0:
            plain(recording, thread, run)

    def only_counted(recording, thread, run):
        thread.cell("odd").unmeasured = 10

    def incomplete(recording, thread, run):
        plain(recording, thread, run)
        recording.events["allocs"].flags |= INCOMPLETE
        recording.events["allocs"].reason = recording.text("an allocator is hidden")

    base = synthetic(tmp_path / "base", plain)
    for fill, words in [
        (skipped, "not measured in the new runs: it is too short"),
        (rare, "only 1 of the new runs"),
        (only_counted, "allocs was not counted in the new runs"),
        (incomplete, "only a bound in the new runs: an allocator is hidden"),
    ]:
        new = synthetic(tmp_path / fill.__name__, fill)
        assert words in gaps(base, new, gate="allocs=5%")[0]["odd"]
    assert gaps(base, tmp_path / "incomplete") == ({}, [])
    assert "on either side" in gaps(tmp_path / "skipped", tmp_path / "skipped")[0]["odd"]


def test_a_mean_is_over_the_measured_calls(tmp_path):
    def half_measured(recording, thread, run):
        plain(recording, thread, run)
        thread.cell("odd").unmeasured = 10

    sides = synthetic(tmp_path / "base", plain), synthetic(tmp_path / "new", half_measured)
    mean = row(diff(*sides), "odd")["events"]["time-ns"]
    assert mean["new"] == pytest.approx(100) and "new_bound" not in mean
    assert gaps(*sides) == ({}, [])
    assert "only a bound" in gaps("--statistic", "total", *sides)[0]["odd"]
    assert ">1.00 us" in support.hwprof("diff", "--statistic", "total", *sides).stdout


def test_a_function_that_is_now_partly_inlined_fails_and_is_marked():
    sides = runs(BOTH), runs(BOTH, "-DCOPIES=1")
    assert "inlined into" in gaps(*sides)[0]["codec_encode"]
    assert list(gaps(*reversed(sides))[0]) == ["codec_encode"]
    encode = row(diff(*sides), "codec_encode")
    (caveat,) = encode["caveats"]
    assert (caveat["side"], caveat["kind"]) == ("new", "inlined")
    calls = encode["events"]["calls"]
    assert (calls["new_bound"], calls["verdict"]) == ("lower", "not-comparable")
    assert ">30" in support.hwprof("diff", *sides).stdout
    assert gaps(runs("codec_*"), runs("codec_*", "-DCOPIES=1")) == ({}, ["codec_encode"])


def test_inlining_on_both_sides_passes_until_more_calls_are_hidden():
    some, more = runs(BOTH, "-DCOPIES=1"), runs(BOTH, "-DCOPIES=3")
    assert gaps(some, some) == ({}, [])
    assert "fewer calls" in gaps(some, more)[0]["codec_encode"]
    assert "only a bound on both sides" in gaps(some, some, gate="calls=0%")[0]["codec_encode"]


def test_a_function_that_now_shares_its_code_fails():
    support.need("ld.gold")
    shared = runs(BOTH, "-DTWIN", *FOLDING)
    (reason,) = gaps(runs(BOTH), shared)[0].values()
    assert "codec_twin" in reason
    assert gaps(shared, shared) == ({}, [])
    twins = runs(f"{BOTH},codec_twin", "-DTWIN", *FOLDING)
    assert gaps(twins, twins) == ({}, [])


def overloads(funcs, *flags):
    return runs(funcs, *flags, source="diff/overloads.cc")


def test_an_overload_that_both_builds_inline_or_fold_is_only_listed():
    support.need("ld.gold")
    side = overloads("store::put", *FOLDING)
    failed, listed = gaps(side, side)
    assert failed == {} and len(listed) == 2
    assert all(name.startswith("store::put") for name in listed)


def test_an_overload_that_is_now_inlined_everywhere_fails():
    failed, _ = gaps(overloads("store::put", "-DOUT_OF_LINE"), overloads("store::put"))
    assert "store::put(int)" in failed


def test_a_namesake_in_another_scope_does_not_stand_in_for_an_inlined_function():
    side = overloads("get")
    assert list(gaps(side, side)[0]) == ["store::get(int)"]
    done = support.hwprof("report", "--function", "store::get", side)
    assert "'store::get(int)' was not measured: it is inlined everywhere" in done.stderr


def test_an_overload_that_cannot_be_patched_fails(tmp_path):
    def refused(recording, thread, run):
        plain(recording, thread, run)
        recording.note(SKIPPED, "odd<char>(char*)", "it is too short")

    side = synthetic(tmp_path / "runs", refused)
    assert list(gaps(side, side)[0]) == ["odd<char>(char*)"]


@pytest.mark.parametrize("name", ["libfront.so.1", "libback.so.1.2"])
def test_a_linked_library_is_gated_by_either_of_its_names(tmp_path, name):
    link = tmp_path / "libfront.so.1"
    (tmp_path / "libback.so.1.2").touch()
    link.symlink_to("libback.so.1.2")

    def fill(recording, thread, run):
        recording.function("work", module=str(link))
        thread.call("work", 1000 + run, times=10)

    sides = [synthetic(tmp_path / side, fill) for side in ("base", "new")]
    options = ["--function", f"work@{name}", "--fail-above", "time-ns=10%"]
    done = support.hwprof("diff", *options, *sides)
    assert done.returncode == 0 and "Passed" in done.stdout, done.stdout + done.stderr


def test_uncalled_functions_and_unknown_inlining_are_said_once():
    side = runs("codec_decode,linger", "-g0")
    document, text = diff(side, side), support.hwprof("diff", side, side).stdout
    assert document["uncalled"] == ["linger"] and text.count("linger") == 1
    assert text.count(document["inlining_unknown"]) == 1
