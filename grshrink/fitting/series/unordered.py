"""Series on Dask, whose rows cannot be put in order: they are noticed, and refused."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError
from grshrink_formulas import Table, Term

from ...priors import constants
from ...problem import Posterior, Problem
from ...reduction.residuals import chunk_rows
from .search import surprise
from .timelines import is_long

#: The most times whose residuals are summed.
_MOST_TIMES = 2**20


def refusal(why: str) -> DataError:
    return DataError(
        f"{why} needs the rows in order, which Dask does not give. Pass ar1=None to treat "
        "the errors as independent, or fit in memory."
    )


def check_times(problem: Problem) -> None:
    """Refuse a time that never repeats, or that has too many values to judge."""
    for term in problem.design.terms:
        if term.gridded and term.distinct >= min(problem.nobs, _MOST_TIMES):
            raise refusal(f"{term.name} runs along a series, so ar1='auto'")


def check_residuals(fit: Posterior) -> None:
    """Refuse a fit whose residuals are clearly alike along a time that repeats."""
    working = fit.problem.working
    for at, term in enumerate(fit.design.terms):
        if not (term.gridded and (term.is_time[0] or term.distinct >= constants.SERIES_TIMES)):
            continue
        summarise = partial(_by_time, term, working.residuals(fit.linear))
        found = working.rows.reduce(summarise, _added, chunk_rows(fit.design.row_cost))
        counts, sums, squares = found.to_numpy().T
        if term.is_time[0] or is_long(counts):
            linked = np.arange(len(counts)) > 0
            alike = surprise(fit, [at], sums / np.sqrt(counts), linked, squares.sum())
            if alike > constants.EVIDENT:
                raise refusal(f"The errors are correlated along {term.name}, so ar1='auto'")


def _by_time(term: Term, residuals: Callable[[Table], FloatArray], table: Table) -> pd.DataFrame:
    powers = pd.DataFrame(np.vander(residuals(table), 3, increasing=True))
    return powers.groupby(term.values(table)[:, 0]).sum()


def _added(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    return one.add(other, fill_value=0)
