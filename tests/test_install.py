"""The package as users get it: installed, and run from outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
MAIN_JOB = """
import pathlib, sys
import grshrink, grshrink_bases, grshrink_formulas
from grshrink import GRShrink, datasets

site = pathlib.Path(sys.argv[1])
for package in grshrink, grshrink_bases, grshrink_formulas:
    assert site in pathlib.Path(package.__file__).parents, package
assert site in datasets.FOLDER.parents
formula = "medv ~ thin_plate(lstat, k=8) + cubic(rm, k=6) + crim + C(chas)"
print(GRShrink.from_formula(formula, datasets.load_boston()).fit("bgr1").summary())
formula = "I(medv > 25) ~ s(lstat) + (1 | rad)"
print(GRShrink.from_formula(formula, datasets.load_boston(), family="binomial").fit().variances)
assert "rpy2" not in sys.modules
"""


def wheel(folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("This copy is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_summarises_boston(source, tmp_path):
    site = tmp_path / "site"
    install = [*PIP, "install", *OFFLINE, "--no-compile", "--target", site, source(tmp_path)]
    subprocess.run(install, check=True)
    printed = subprocess.check_output(
        [sys.executable, "-c", MAIN_JOB, site],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        text=True,
    )
    assert "thin_plate(lstat, k=8)" in printed
    assert printed.splitlines()[-1].startswith("rad ")
    importable = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert importable == {"grshrink", "grshrink_bases", "grshrink_formulas"}
    assert (site / "grshrink" / "r" / "denison_george.R").exists()
