import re
import runpy
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from tf_tutorials.configs import LESSONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if read_code_blocks(p, "python")], ids=lambda p: p.name
)
def test_python_examples_run(page):
    # From a file, since AutoGraph needs the source. The examples make their own assertions.
    Path("examples.py").write_text("\n\n".join(read_code_blocks(page, "python")), "utf-8")
    runpy.run_path("examples.py")


def test_readme_excerpt_occurs_in_lesson():
    # The `py` blocks are excerpts, which do not run. An ellipsis matches any omitted code.
    _, excerpt = read_code_blocks(ROOT / "README.md", "py")
    source, start = (ROOT / "tf_tutorials/lessons/linear.py").read_text("utf-8"), 0
    for fragment in map(str.strip, re.split(r"\n|\.\.\.", excerpt)):
        assert fragment in source[start:]
        start = source.index(fragment, start) + len(fragment)


def test_readme_links_every_notebook():
    linked_names = re.findall(r"\]\(notebooks/(.*?)\)", (ROOT / "README.md").read_text("utf-8"))
    assert linked_names == sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))


def test_reference_commands_succeed(command):
    lines = read_code_blocks(ROOT / "docs/reference.md", "sh")[0].splitlines()
    assert [command(*shlex.split(line)[1:]).exit_code for line in lines] == [0] * 4


def test_reference_lists_every_option():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    names = {field.name for config in LESSONS.values() for field in fields(config)}
    assert {name for name in names if f"`{name}`" not in reference} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
