"""A fit with some terms left out of its predictions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Design

from .record import Record


def excluded_terms(design: Design, exclude: Any) -> list[int]:
    """Find the terms that `exclude` names: a name, several, or None."""
    names = () if exclude is None else [exclude] if isinstance(exclude, str) else exclude
    if not isinstance(names, Iterable):
        raise GRShrinkError(f"exclude must be a term's name or a list of them, not {exclude!r}.")
    return sorted({design.find(name) for name in names})


def without(record: Record, positions: list[int]) -> Record:
    """Take out these terms' partial effects.

    An effect is centred over the training rows, so the intercept takes over its average.
    """
    if not positions:
        return record
    design = record.design
    kept, averages = np.ones(design.width), np.zeros(design.width)
    for at in positions:
        span = design.slices[at]
        kept[span] = 0
        averages[span] = record.column_means[span] * design.terms[at].centred
    first = None if design.intercept is None else design.slices[design.intercept].start

    def moved(raw: FloatArray) -> FloatArray:
        """Map coefficients along the last axis."""
        left = raw * kept
        if first is not None and kept[first]:
            left[..., first] += raw @ averages
        return left

    covariance = record.covariance.scaled(kept)
    if first is not None and kept[first] and averages.any():
        covariance = record.covariance.moved(kept, first, averages)
    return replace(
        record,
        excluded=tuple(positions),
        mean=moved(record.mean),
        covariance=covariance,
        allowance=None if record.allowance is None else moved(record.allowance.T).T,
        draws=None if record.draws is None else moved(record.draws),
    )
