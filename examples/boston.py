"""Denison & George's estimator on Boston house values: the job that `make demo` runs."""

from grshrink import GRShrink, datasets

formula = "medv ~ thin_plate(lstat, k=8) + cubic(rm, k=6) + crim + C(chas)"
print(GRShrink.from_formula(formula, datasets.load_boston()).fit("bgr1").summary())
