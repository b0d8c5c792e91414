"""Estimators for scikit-learn. They need the extra ``grshrink[sklearn]``."""

from .estimators import GRShrinkClassifier, GRShrinkRegressor

__all__ = ["GRShrinkClassifier", "GRShrinkRegressor"]
