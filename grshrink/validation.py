"""Errors on rows that a fit has not seen."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from grshrink_bases.blocks import IntArray, Mask
from grshrink_bases.errors import DataError, PriorError
from grshrink_formulas import Data, Design, Rows, Table, as_series, is_dask, prepare

from . import progress
from .model import GRShrink, callers, response_options
from .priors import Prior, label, resolve
from .results.intervals import check_seed
from .results.query import new_query
from .results.residuals import residuals


def cross_validate(
    formula: str,
    data: Any,
    priors: str | Prior | Iterable[str | Prior] | Mapping[str, str | Prior],
    folds: Any = 10,
    *,
    seed: int = 0,
    sigma: float | None = None,
    ar1: float | str | None = "auto",
    series: str | None = None,
    noise: str = "auto",
    family: Any = None,
    subset: Any = None,
    eval_env: int | EvalEnvironment = 0,
    weights: Any = None,
    offset: Any = None,
    missing: str = "drop",
    **options: Any,
) -> pd.DataFrame:
    """Give each prior's mean deviance on held-out rows, as in the paper's Table 3.

    For a Gaussian response that is the mean squared error. Where the deviance depends on a
    parameter that is estimated, such as θ, all the priors are scored at the first one's.

    Knots, levels, scaling and σ are learnt afresh from each fold's training rows, and all priors
    see the same folds. Incomplete rows are dropped before the split, and errors are averaged with
    the rows' `weights`. A row whose level of a factor occurs in no other fold cannot be predicted;
    it goes unscored, with a warning. ``random`` terms predict such rows.

    Parameters
    ----------
    formula, data, family, subset, eval_env, weights, offset, missing, **options
        As for `GRShrink.from_formula`. The data must be in memory.
    priors
        A list of priors or their names, or a dict with column names of your own.
    folds : int, or a label for each row
        The number of random folds, or your own: whole sites or years, say.
    seed : int
        For the random folds and the priors that sample.
    sigma, ar1, series, noise
        As for `GRShrink.fit`.

    Returns
    -------
    DataFrame
        A column per prior, with a row per fold and a last row, "mean", over all scored rows.

    Examples
    --------
    >>> from grshrink import datasets
    >>> table = cross_validate("medv ~ .", datasets.load_boston(), ["ols", "bgr1"], folds=3)
    >>> list(table.index), list(table.columns)
    ([1, 2, 3, 'mean'], ['ols', 'bgr1'])
    """
    chosen = _named_priors(priors)
    if is_dask(data):
        raise DataError(
            "cross_validate needs the rows in memory: pass data.compute(), or a sample."
        )
    environment = callers(eval_env)
    per_row = {"weights": weights, "offset": offset}
    design, rows = prepare(
        formula,
        data,
        namespace=environment.namespace,
        subset=subset,
        missing=missing,
        keep=[given for given in per_row.values() if isinstance(given, str)],
        **per_row,
        **response_options(family),
    )
    source = Data(data)
    source.first_used = design.encoder.types
    numbers = np.arange(len(source.index))
    positions = rows.align(numbers, "data").astype(np.intp)
    columns = source.read(
        [name for name in {*design.encoder.types, series} if name in source.names]
    )
    frame = pd.DataFrame({name: as_series(values[positions]) for name, values in columns.items()})
    for name in design.encoder.types.keys() - columns.keys():  # the caller's own arrays
        frame[name] = rows.align(environment.namespace[name], name)
    aligned = {key: rows.align(given, key) for key, given in per_row.items() if given is not None}
    row_weights = np.ones(rows.nobs) if rows.table.weights is None else rows.table.weights

    codes, labels = _assign(folds, rows, seed)
    squares, totals, scored = np.zeros((len(labels), len(chosen))), np.zeros(len(labels)), 0
    settings: dict[str, Any] = {"sigma": sigma, "ar1": ar1, "series": series, "noise": noise}
    with progress.shown("Cross-validating"):
        for fold in range(len(labels)):
            progress.report(f"fold {fold + 1} of {len(labels)}")
            test = (codes == fold) & _has_known_levels(design, rows.table, codes != fold)
            if not test.any():
                continue
            training = np.isin(numbers, positions[codes != fold])
            model = GRShrink.from_formula(
                formula,
                data,
                family=family,
                subset=training,
                eval_env=environment,
                **per_row,
                **options,
            )
            fits = [model.fit(prior, seed=seed, **settings).record for prior in chosen.values()]
            extras = {key: values[test] for key, values in aligned.items()}
            for column, fit in enumerate(fits):
                held_out = new_query(fit, frame[test], response=True, **extras)
                errors = residuals(replace(fit, family=fits[0].family), held_out, "deviance")
                squares[fold, column] = errors @ errors
            totals[fold] = row_weights[test].sum()
            scored += int(test.sum())
    _report_unscored(rows.nobs - scored, rows.nobs)

    table = pd.DataFrame([*squares, squares.sum(axis=0)], [*labels, "mean"], list(chosen))
    return table.div(np.append(totals, totals.sum()), axis=0).rename_axis("fold")


def _named_priors(given: object) -> dict[str, Prior]:
    if isinstance(given, Mapping):
        named = {name: resolve(prior) for name, prior in given.items()}
    else:
        many = isinstance(given, Iterable) and not isinstance(given, str)
        priors = [resolve(prior) for prior in (given if many else [given])]  # type: ignore[attr-defined]
        named = {label(prior): prior for prior in priors}
    if not named:
        raise PriorError("cross_validate needs at least one prior.")
    return named


def _assign(folds: Any, rows: Rows, seed: int) -> tuple[IntArray, list[Any]]:
    """Give each row the number of its fold, and list the folds' labels."""
    check_seed(seed)
    if np.ndim(folds):
        codes, labels = pd.factorize(rows.align(folds, "folds"), sort=True)
        if len(labels) < 2:
            raise DataError("folds must give the rows at least two different labels.")
        return codes, labels.tolist()
    if not (isinstance(folds, Integral) and 2 <= int(folds) <= rows.nobs):
        raise DataError(
            f"folds must be a whole number from 2 to the {rows.nobs} rows, or hold a label for "
            f"each row, not {folds!r}."
        )
    count = int(folds)
    return np.random.default_rng(seed).permutation(rows.nobs) % count, list(range(1, count + 1))


def _has_known_levels(design: Design, table: Table, training: Mask) -> Mask:
    """Mark the rows that have no level of a factor which the training rows lack."""
    known = np.ones(len(table), dtype=bool)
    for factor, labels in zip(design.encoder.categorical, table.labels, strict=True):
        if not factor.pooled:
            known &= np.isin(labels.codes, labels.codes[training])
    return known


def _report_unscored(count: int, nobs: int) -> None:
    cause = "a level of a factor that occurs in no other fold. random() can predict new levels."
    if count == nobs:
        raise DataError(f"No row can be predicted, as each has {cause}")
    if count:
        warnings.warn(f"{count} of {nobs} rows went unscored, as each has {cause}", stacklevel=3)
