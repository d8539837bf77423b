"""The manual's links, and the pages that the code names."""

import re

import pytest

from tests.support.processes import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_is_linked_from_an_index():
    indexes = [page for page in PAGES if page.name == "README.md"]
    assert set(MANUAL) <= {target for index in indexes for target, _ in links(index)}


def test_the_pages_that_the_code_names_exist():
    files = [
        *ROOT.glob("spamd/**/*.py"),
        *ROOT.glob("benchmarks/**/*.py"),
        *ROOT.glob("config/*.*"),
    ]
    named = {name for f in files for name in re.findall(r"(?<!/)docs/[\w/-]+\.md", f.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
