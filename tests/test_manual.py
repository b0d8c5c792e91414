import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("Agg")

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: A block of Python, and the output that the page shows straight after it, if any.
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([\w./-]+\.\w+|[\w./-]+/|(?=#))(?:#(.*?))?\)")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_code_on_a_page_runs_and_prints_what_the_page_shows(page, capsys, request):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    if re.search(r"(import|from) (grshrink\.r|rpy2)\b|from grshrink import r\b", text):
        request.getfixturevalue("r")
    for code, shown in BLOCK.findall(text):
        exec(compile(code, str(page), "exec"), namespace)
        printed = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
        assert [line for line in shown.splitlines() if line != "..." and line not in printed] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example_runs(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert "edf" in capsys.readouterr().out


def test_make_bench_runs_every_benchmark():
    named = set(re.findall(r"\w+", (ROOT / "Makefile").read_text("utf-8")))
    files = (ROOT / "benchmarks").glob("*.py")
    scripts = {each.stem for each in files if "__main__" in each.read_text("utf-8")}
    assert scripts and scripts <= named
