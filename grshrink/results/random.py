"""The random terms' tables, and what a level that training did not see adds to a prediction."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_formulas import Table
from grshrink_formulas.terms.random import RandomTerm

from ..inference.variation import Grouping, deviation_interval
from .record import Record


def _terms(record: Record) -> list[tuple[Grouping, RandomTerm]]:
    pairs = ((each, record.design.terms[each.position]) for each in record.groupings)
    return [(each, term) for each, term in pairs if isinstance(term, RandomTerm)]


def variances(record: Record) -> pd.DataFrame:
    """Tabulate each component's standard deviation, then a Gaussian response's residual one."""
    names, rows = [], []
    for grouping, term in _terms(record):
        labels = [f": {name}" * (name != "Intercept") for name in term.components]
        labels += [f": bends in {term.components[-1]}"]
        names += [term.group + label for label in labels[: len(grouping.deviations)]]
        rows += list(grouping.deviations)
    if record.family.linear:
        dof = record.variation.sigma_dof if record.variation else record.sigma_dof
        names.append("Residual")
        rows.append(deviation_interval(record.sigma**2, record.sigma**2 * np.sqrt(2 / dof), 1))
    index = pd.Index(names, name="component")
    return pd.DataFrame(np.reshape(rows, (-1, 3)), index, ["sd", "lower", "upper"])


def correlations(record: Record) -> pd.DataFrame:
    """Tabulate the correlation of each pair of components that may have one."""
    names, rows = [], []
    for grouping, term in _terms(record):
        pairs = combinations(term.components, 2) if len(grouping.correlations) else ()
        names += [f"{term.group}: {one}, {other}" for one, other in pairs]
        rows += list(grouping.correlations)
    index = pd.Index(names, name="components")
    return pd.DataFrame(np.reshape(rows, (-1, 3)), index, ["correlation", "lower", "upper"])


def random_effects(record: Record) -> pd.DataFrame:
    """Tabulate each level's effects, less any bends, with 95% intervals."""
    design, reach = record.design, -special.stdtrit(record.sigma_dof, 0.025)
    columns = ["group", "level", "component", "effect", "se", "lower", "upper"]
    tables = []
    for grouping, term in _terms(record):
        span, count = design.slices[grouping.position], len(term.components)
        covariance = record.covariance.of_some(np.arange(span.start, span.stop))
        both = term.report(record.mean[span]), covariance.variances(term.report, levelwise=True)
        effect, variance = (each.reshape(-1, term.size)[:, :count].ravel() for each in both)
        levels = pd.Index(term.levels, tupleize_cols=False).repeat(count)
        labels = term.group, levels, term.components * term.copies
        se = np.sqrt(variance)
        values = *labels, effect, se, effect - reach * se, effect + reach * se
        tables.append(pd.DataFrame(dict(zip(columns, values, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _unseen(record: Record, table: Table) -> Iterator[tuple[Grouping, RandomTerm, Mask]]:
    """Give the random terms in which some rows have no level, or a new one, and mark those rows."""
    terms = ((at, t) for at, t in enumerate(record.design.terms) if isinstance(t, RandomTerm))
    for place, (at, term) in enumerate(terms):
        if (new := term.unseen(table) | (at in record.excluded)).any():
            yield record.groupings[place], term, new


def between_levels(record: Record, table: Table, excluded: Collection[int] = ()) -> FloatArray:
    """Give the variance (n,) of the effects of each row's new levels, but for `excluded` terms."""
    total = np.zeros(len(table))
    for grouping, term, new in _unseen(record, table):
        if grouping.position not in (*excluded, *record.excluded):
            effects = term.effects(table[np.flatnonzero(new)])
            total[new] += np.einsum("ij,ij->i", effects @ grouping.covariance, effects)
    return total


def level_dof(record: Record, table: Table) -> FloatArray:
    """Give the degrees of freedom (n,) of the variance of each row's mean.

    Without a level of its own, a row's mean rests on the differences between levels.
    """
    dof = np.full(len(table), record.sigma_dof)
    for grouping, _, new in _unseen(record, table):
        dof[new] = np.minimum(dof[new], grouping.dof)
    return dof
