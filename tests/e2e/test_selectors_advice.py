"""What the user is told about a selector that matches nothing."""

import json
import os
import re

import pytest
import support

APP = """
volatile int sink;
__attribute__((noinline)) void flush_journal(void) { sink++; }
int main(void) { flush_journal(); }
"""
RUST = """
#[inline(never)]
fn flush_journal() { println!("flushed"); }
fn main() { flush_journal(); }
"""
ADVICE = "did you mean 'flush_journal'?"
WRAPPERS = {
    "none": [],
    "env": ["env", "A=1"],
    "shell": ["sh", "-c", 'ls /; "$0"; "$0"; sleep 0'],
    "shell that execs": ["bash", "-c", 'exec "$0"'],
    "timeout": ["timeout", "100"],
    "make": ["sh", "-c", 'printf "all:\\n\\t@$0\\n" >Makefile; make'],
    "runuser": ["runuser", "-u", "nobody", "--"],
}


def compiled(text, file_name, *flags):
    source = support.scratch_directory() / file_name
    source.write_text(text)
    return support.build(source, *flags)


@pytest.fixture(scope="module")
def app():
    return compiled(APP, "app.c")


def wrapper(name):
    if name == "runuser" and os.geteuid():
        support.machine_lacks("root")
    if name in ("make", "runuser"):
        support.need(name)
    return WRAPPERS[name]


def reason(run):
    (skip,) = run.report()["skipped"]
    return skip["reason"]


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_slip_is_explained_once_and_from_the_wrapped_program(app, name):
    run = support.profile([*wrapper(name), app], "flush_jurnal", support.scratch_directory())
    assert run.stderr.count(ADVICE) == run.stderr.count("matches nothing") == 1
    assert ADVICE in reason(run) and "stripped" not in reason(run)


def test_a_stripped_program_is_named_and_not_its_shell(tmp_path):
    command = [*wrapper("shell"), compiled(APP, "app.c", "-s")]
    run = support.profile(command, "flush_journal", tmp_path)
    assert re.findall(r"\w+ is stripped", run.stderr + reason(run)) == ["app is stripped"] * 2


def test_a_program_that_runs_before_the_right_one_does_not_blame_the_selector(app, tmp_path):
    other = compiled("int main(void) {}", "other.c")
    run = support.profile(["sh", "-c", f"{other}; {app}; {other}; true"], "flush_journal", tmp_path)
    assert "matches nothing" not in run.stderr and run.report()["skipped"] == []


def test_advice_under_cargo_is_about_the_crate_and_in_the_terms_of_rust(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(RUST)
    (tmp_path / "Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\n')
    command = [support.need("cargo"), "run", "--offline", "--quiet"]
    run = support.profile(command, "flush_jurnal,nothing_like_it", tmp_path)
    reasons = {skip["name"]: skip["reason"] for skip in run.report()["skipped"]}
    assert "did you mean 'app::flush_journal'?" in reasons["flush_jurnal"]
    assert "#[inline(never)]" in reasons["nothing_like_it"]
    assert run.stderr.count("matches nothing: in app,") == run.stderr.count("matches nothing") == 2


def listing(program, selectors):
    done = support.hwprof("list", "--format", "json", program, selectors, check=True)
    return json.loads(done.stdout)


def test_a_stripped_rust_program_gets_the_remedy_of_cargo():
    (skip,) = listing(compiled(RUST, "app.rs", "-Cstrip=symbols"), "flush_journal")["skipped"]
    assert "app is stripped" in skip["reason"] and "strip = false" in skip["reason"]


def test_a_miss_in_a_go_program_shows_the_form_of_its_names():
    (skip,) = listing(os.path.realpath(support.need("go")), "nothing_like_it")["skipped"]
    assert "a Go name starts with" in skip["reason"] and "stripped" not in skip["reason"]


CXX = """
#include <map>
#include <string>
using Index = std::map<std::string, std::map<std::string, std::string>>;
struct Matrix {
    int operator*(int) { return 1; }
    int operator*=(int) { return 2; }
    template <class T> void rebuild(T &) {}
    void merge(Index &, Index &) {}
};
int main()
{
    Matrix matrix;
    Index index;
    matrix.rebuild(index), matrix.merge(index, index), matrix *= 1;
    return matrix * 1;
}
"""


@pytest.mark.parametrize(
    "slip, name",
    [
        ("Matrix::merge(int)", "Matrix::merge("),
        ("rebuild<int>", "Matrix::rebuild<"),
        ('"Matrix::operator*(char)"', "Matrix::operator*(int)"),
    ],
)
def test_the_suggested_selector_matches_just_that_function(slip, name):
    program = compiled(CXX, "matrix.cc", "-O0")
    (skip,) = listing(program, slip)["skipped"]
    (row,) = listing(program, re.search("did you mean '(.*?)'", skip["reason"])[1])["functions"]
    assert row["name"].startswith(name)
