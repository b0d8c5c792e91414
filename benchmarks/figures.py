"""Redraw the pictures in the README and in docs/summary.md."""

from pathlib import Path

from matplotlib import pyplot

from grshrink import GRShrink, datasets

FOLDER = Path(__file__).parent.parent / "docs" / "figures"
BOSTON = "medv ~ thin_plate(lstat, k=8) + cubic(rm, k=6) + crim + C(chas)"

if __name__ == "__main__":
    crash = GRShrink.from_formula("accel ~ s(times)", datasets.load_mcycle()).fit()
    _, ax = pyplot.subplots(figsize=(6.5, 2.9), layout="constrained")
    crash.plot(residuals=True, ax=ax).savefig(FOLDER / "mcycle.png")
    houses = GRShrink.from_formula(BOSTON, datasets.load_boston()).fit("bgr1")
    houses.plot(["lstat", "rm"], residuals=True).savefig(FOLDER / "effects.png")
