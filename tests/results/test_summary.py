import csv
import io
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink, datasets

AWKWARD = ["<b>", "50%_a&b", "=1+1", '"); stop("', r"$\alpha^{~#", "größe"]


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, len(AWKWARD))), columns=AWKWARD)
    return GRShrink(pd.Series(rng.normal(size=40), name="@y"), X).fit("bgr1").summary()


def test_the_summary_shows_edf_both_ways_and_only_plain_coefficients():
    formula = "medv ~ thin_plate(lstat, k=8) + cubic(rm, k=6) + crim + C(chas)"
    results = GRShrink.from_formula(formula, datasets.load_boston()).fit("bgr1")
    lines = str(results.summary(components=3)).splitlines()
    totals = [line.split()[-1] for line in lines if line.startswith("Total")]
    assert totals == [f"{results.edf:.2f}"] * 2
    assert any(line.startswith("13 more") for line in lines)
    (crim,) = (line.split() for line in lines if line.startswith("crim *"))
    assert float(crim[2]) == pytest.approx(results.params["crim"], rel=1e-3)
    assert "k=8)[" not in "".join(lines)


@pytest.mark.parametrize("scale", [1e-90, 1, 1e40])
def test_the_summary_fits_80_columns_and_loses_no_name(scale):
    rng, name = np.random.default_rng(0), "z" * 150
    data = pd.DataFrame({name: rng.normal(size=30), "y": scale * rng.normal(size=30)})
    text = str(GRShrink.from_formula(f"y ~ {name}", data).fit("bgr1").summary())
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("z") == 5 * len(name)


def test_names_stay_text_in_html(awkward):
    parser, cells = HTMLParser(), []
    parser.handle_data = cells.append
    parser.feed(awkward._repr_html_())
    assert set(AWKWARD) <= set(cells)


def test_names_stay_text_in_csv(awkward):
    cells = [cell for row in csv.reader(io.StringIO(awkward.as_csv())) for cell in row]
    assert {"'=1+1", '"); stop("'} <= set(cells)
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not installed")
def test_the_latex_compiles(awkward, tmp_path):
    body = awkward.as_latex()
    assert r"50\%\_a\&b" in body
    (tmp_path / "summary.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", encoding="utf-8"
    )
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "summary.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert run.returncode == 0, run.stdout.decode(errors="replace")


def test_coefficients_come_before_the_components_which_can_be_left_out():
    results = GRShrink.from_formula("medv ~ crim + rm", datasets.load_boston()).fit()
    text = str(results.summary())
    assert text.index("Coefficients") < text.index("canonical component")
    assert "component" not in str(results.summary(components=0))


def test_a_by_variable_that_looks_like_codes_is_pointed_out(survey):
    def notes(by):
        model = GRShrink.from_formula(f"y ~ s(x, by={by})", survey.assign(k=survey.site % 3))
        return " ".join(model.fit().summary().notes)

    assert "by=C(k)" in notes("k")
    assert "by=" not in notes("C(k)") + notes("z")
