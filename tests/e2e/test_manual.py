"""The manual's links lead somewhere, and it keeps up with the variables that the code reads."""

import re

import pytest
import support

README = support.ROOT / "README.md"
PAGES = [README, support.ROOT / "CHANGELOG.md", *sorted(support.ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\(([^):#\s]*)#?([^):\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def found_in_sources(pattern):
    folders = "analyzer", "common", "include", "preload"
    sources = [path for name in folders for path in (support.ROOT / name).rglob("*.[ch]")]
    found = {match for path in sources for match in re.findall(pattern, path.read_text())}
    assert found
    return found


def test_each_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_leads_to_each_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(README)}


def test_the_pages_that_the_code_names_exist():
    named = found_in_sources(r"docs/[\w-]+\.md")
    assert not [page for page in named if not (support.ROOT / page).exists()]


@pytest.mark.parametrize(
    "pages, pattern",
    [
        ("packaging/man/*.scd", r'"(HWPROF_(?!TOKEN)[A-Z_]+)[="]'),  # the token is the monitor's
        ("docs/recording.md", r"\((HWPROF_[A-Z_]+)\)\""),  # as the options' help names them
    ],
)
def test_each_variable_is_described(pages, pattern):
    text = "".join(page.read_text() for page in support.ROOT.glob(pages))
    assert not [name for name in found_in_sources(pattern) if name not in text]
