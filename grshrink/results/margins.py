"""Average marginal effects: how the mean response moves with a variable, over a set of rows.

Each effect is the average of (μ′ − μ″) / d over the rows, for two versions of them. For a contrast
these have the variable at two values and d is 1; for a slope they are a small step either side and
d is its length. The same average of dμ/dη times the columns is the effect's gradient in the
coefficients, which gives its standard error by the delta method.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grshrink_bases.blocks import RUN, Banded, Block, FloatArray, IntArray, Patched, multiply_all
from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Table
from grshrink_formulas.limits import MANY_LEVELS

from ..reduction.residuals import chunk_rows, shifted
from .effects import joined
from .intervals import check_alpha
from .marginals import Marginals
from .record import Record
from .scenarios import Scenario, settings_of

COLUMNS = ("contrast", "effect", "se", "lower", "upper", "pvalue")
_SLOPE = "slope"


class _Change(NamedTuple):
    """Two versions of the rows, and each row's distance between them."""

    label: str
    after: Table
    before: Table
    distance: FloatArray


def marginal_effects(
    record: Record, scenario: Scenario, variables: Any, by: pd.DataFrame, at: Any, alpha: float
) -> pd.DataFrame:
    """Tabulate the effects within each group of `by`'s rows, at each combination in `at`."""
    check_alpha(alpha)
    wanted, lists = _wanted(scenario, variables), settings_of(at)
    settings = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    groups: list[IntArray] = [np.arange(len(by))]
    if by.shape[1]:
        codes = by.groupby(list(by), observed=True, dropna=False).ngroup().to_numpy()
        groups = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    members = [{name: by[name].iloc[rows[0]] for name in by} for rows in groups]
    names, labels, keys, sums = [], [], [], []
    for name, values in wanted.items():
        for setting in settings:
            for change in _changes(scenario, setting, name, values):
                for rows, member in zip(groups, members, strict=True):
                    names.append(name)
                    labels.append(change.label)
                    keys.append(member | {x + " (at)" * (x in by): v for x, v in setting.items()})
                    sums.append(_average(record, change, rows))
    stacked = np.array(sums)
    effects, misses, gradients = stacked[:, 0], stacked[:, 1], stacked[:, 2:]
    linear, se = partial(np.matmul, gradients), np.sqrt(record.covariance.of_effects(gradients))
    if record.draws is None or (np.abs(misses) > 1e-3 * se).any():
        marginals = Marginals(effects, np.hypot(se, misses), record.dof(linear))
    else:
        marginals = Marginals.of(record, linear, effects)
    numbers = labels, effects, marginals.se, *marginals.interval(alpha).T, marginals.pvalues()
    statistics = pd.DataFrame(dict(zip(COLUMNS, numbers, strict=True)))
    table = joined({str(name): x for name, x in pd.DataFrame(keys).items()}, statistics)
    return table.set_axis(pd.Index(names, name="variable"))


def _wanted(scenario: Scenario, variables: Any) -> dict[str, Any]:
    """Give the variables, each with the values to compare or None. Groups are left out."""
    if variables is None:
        design = scenario.design
        terms = [term for at, term in enumerate(design.terms) if at != design.intercept]
        variables = [
            name
            for term in terms
            for name in term.variables
            if not term.levelwise or (scenario.has_slope(name) and not scenario.levels(name))
        ]
    if not isinstance(variables, Mapping):
        variables = dict.fromkeys(
            variables if pd.api.types.is_list_like(variables) else [variables]
        )
    if not variables:
        raise GRShrinkError("There is no variable to give an effect for.")
    for name, values in variables.items():
        scenario.check(name)
        if values is not None and not (pd.api.types.is_list_like(values) and len(values) > 1):
            raise GRShrinkError(f"To compare values of {name}, give two or more, not {values!r}.")
    return dict(variables)


def _changes(given: Scenario, setting: dict[str, Any], name: str, values: Any) -> Iterator[_Change]:
    """Give a variable's slope, or the contrast of each of its values with the first."""
    scenario = given.at(setting) if setting else given
    asked, values = values is not None, list(given.levels(name) or [] if values is None else values)
    if len(values) > MANY_LEVELS and not asked:
        raise GRShrinkError(
            f"{name} has {len(values):,} levels, over the limit of {MANY_LEVELS:,}. Name those to "
            f"compare: variables={{{name!r}: {values[:2]}}}."
        )
    if not values and scenario.has_slope(name):
        yield _Change(_SLOPE, *scenario.nudged(name))
        return
    first, *others = values or (given.frame[name].min(), given.frame[name].max())
    before, ones = scenario.at({name: first}).table, np.ones(len(scenario.frame))
    for value in others:
        yield _Change(f"{value} - {first}", scenario.at({name: value}).table, before, ones)


def _average(record: Record, change: _Change, rows: IntArray) -> FloatArray:
    """Give the effect, the sd of what forecasting misses of it, and its gradient.

    The intercept is kept out of the differences, in which it would only cost digits.
    """
    beyond, family, design = record.extrapolation, record.family, record.design
    level = 0.0 if design.intercept is None else record.mean[design.slices[design.intercept].start]
    coefficients, size = shifted(design, record.mean, level), chunk_rows(design.row_cost)
    total = np.zeros(2 + len(coefficients))
    for some in np.split(rows, range(size, len(rows), size)):
        shares, predictors = 1 / change.distance[some] / len(rows), []
        for sign, table in (1, change.after[some]), (-1, change.before[some]):
            blocks, offset = beyond.blocks(table), 0 if table.offset is None else table.offset
            predictors.append(multiply_all(blocks, coefficients) + offset)
            weights = sign * shares * family.slope(level + predictors[-1])
            total[1] += weights @ np.sqrt(beyond.variance(table))
            total[2:] += np.concatenate([_weighted_sum(block, weights) for block in blocks])
        after, before = predictors
        if change.label == _SLOPE or family.link == "identity":
            total[0] += shares @ (family.slope(level + (after + before) / 2) * (after - before))
        else:
            total[0] += shares @ (family.mean(level + after) - family.mean(level + before))
    return total


def _weighted_sum(block: Block, weights: FloatArray) -> FloatArray:
    """Compute ``weights @ dense(block)``."""
    if isinstance(block, Patched):
        total = _weighted_sum(block.base, weights)
        for rows, columns, left, right in block.patches:
            total[columns] += _weighted_sum(left, weights[rows]) @ right
        return total
    if not isinstance(block, Banded):
        return weights @ block
    cells, values = block.start[..., None] + np.arange(RUN), block.values * weights[:, None]
    return np.bincount(cells.ravel(), values.ravel(), block.width + RUN)[: block.width].astype(
        float
    )
