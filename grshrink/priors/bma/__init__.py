"""Bayesian model averaging under Zellner's g-prior (Denison & George, section 3.1)."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import PriorError, unknown

from ...algebra.covariance import Covariance
from ...algebra.decomposition import triangular
from ...canonical import Canonical
from ...canonical.form import ENOUGH_DOF, from_gain
from ...problem import Posterior
from ...problem.estimate import Estimate
from ...problem.problem import Problem
from ..base import Counterpart, Prior
from ..sampling.chains import Sampling, check_counts, check_positive
from ..sampling.labels import column_names
from .enumeration import enumerate_models
from .space import Average, Space, log_model_prior, orthonormaliser

MODEL_PRIORS = ("auto", "uniform", "size")
METHODS = ("auto", "enumerate", "sample")
#: Models × columns² up to which "auto" enumerates: twenty single columns.
AFFORDABLE = 2**20 * 20**2
MOST_ENUMERATED = 25


class Unit(NamedTuple):
    """Working columns that enter or leave a model together."""

    name: str
    columns: slice
    expansion: FloatArray  #: (m, rank) makes them orthonormal


@dataclass(frozen=True)
class BMA(Sampling, Prior):
    """The average over all subsets of the columns, each with coefficients N(0, c σ² (X'X)⁻¹).

    A factor or a random term is taken or dropped whole, and each column of a spline singly.
    The results gain the tables `inclusion` and `models`, and `diagnostics` after sampling.

    Parameters
    ----------
    c : float, optional
        The prior's scale, often called g. By default, the number of rows, or more for data so
        precise that this would shrink away more than their noise.
    model_prior : {"auto", "uniform", "size"}
        "uniform" makes all models equally likely. "size" makes all sizes equally likely, up to
        half the rows. "auto" is "uniform" when the model with every column can be fitted.
    method : {"auto", "enumerate", "sample"}
        "auto" enumerates up to 20 columns, and more when factors keep the models few.
    top : int
        How many models to list.
    chains, min_ess, max_sweeps, threads
        See `grshrink.priors.chains.Sampling`.
    """

    c: float | None = None
    model_prior: Literal["auto", "uniform", "size"] = "auto"
    method: Literal["auto", "enumerate", "sample"] = "auto"
    top: int = 20

    gaussian_only: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(c=self.c)
        check_counts(self, top=1)
        for option, valid in (("model_prior", MODEL_PRIORS), ("method", METHODS)):
            if getattr(self, option) not in valid:
                raise PriorError(unknown(option, getattr(self, option), valid))

    def posterior(self, problem: Problem) -> Posterior:
        problem = self.prepared(problem)
        units = units_of(problem)
        space = self._space(problem, units)
        average = self._average(space, [unit.name for unit in units], problem.seed)
        return problem.posterior(_estimate(problem, units, space, average))

    def in_r(self, posterior: Posterior) -> Counterpart:
        problem, width = posterior.problem, posterior.problem.X.shape[1]
        factors = (group.columns for group in problem.groups if group.role.indivisible)
        needs = {
            "an intercept and no other unshrunk term": problem.unshrunk
            == {problem.design.intercept},
            "no weights": not problem.design.weighted,
            "no sigma=": problem.sigma is None,
            "no factor of three or more levels": all(f.stop - f.start == 1 for f in factors),
            "2 to 20 columns, none aliased": 2 <= width == len(Canonical.of(problem).ties) <= 20,
            "three more rows than columns": width + 3 <= problem.nobs,
            "equally likely models": self.model_prior != "size",
        }
        if unmet := [need for need, met in needs.items() if not met]:
            raise PriorError(f"BMS can only refit a model with {'; '.join(unmet)}.")
        return Counterpart("BMS", "refit_bms", {"g": self._scale(problem)}, ("BMS",))

    def _scale(self, problem: Problem) -> float:
        """Give c. The prior leaves 1/(1 + c) of the signal unfitted, and counts that as noise.

        The default keeps that part below the noise itself: the bias, if σ is given, and otherwise
        what it adds to the estimate of σ².
        """
        if self.c is not None:
            return self.c
        total = float(problem.y @ problem.y)
        if problem.sigma is not None:
            return max(problem.nobs, total**0.5 / problem.sigma)
        canonical = Canonical.of(problem)
        if canonical.residual_dof < ENOUGH_DOF:
            return problem.nobs
        return max(problem.nobs, total / problem.dof / canonical.noise().sigma ** 2)

    def _space(self, problem: Problem, units: list[Unit]) -> Space:
        blocks = [problem.X[:, unit.columns] @ unit.expansion for unit in units]
        edges = np.cumsum([0, *(block.shape[1] for block in blocks)])
        by_size = self.model_prior == "size" or (
            self.model_prior == "auto" and edges[-1] > problem.dof
        )
        max_rank = problem.dof - 2 * (problem.sigma is None)
        # A last row of rounding error keeps the evidence finite when y is constant.
        X = np.hstack([np.empty((len(problem.y), 0)), *blocks])
        return Space(
            X=np.vstack([X, np.zeros(edges[-1])]),
            y=np.append(problem.y, problem.least_sigma),
            edges=edges,
            dof=problem.dof,
            c=self._scale(problem),
            sigma=problem.sigma,
            log_prior=log_model_prior(len(units), by_size),
            max_rank=min(max_rank, problem.dof // 2) if by_size else max_rank,
        )

    def _average(self, space: Space, names: list[str], seed: int) -> Average:
        width = space.X.shape[1]
        few = space.units <= 4 or 2**space.units * width**2 <= AFFORDABLE
        if self.method == "enumerate" and space.units > MOST_ENUMERATED:
            raise PriorError(
                f"2^{space.units} models are too many to enumerate; the limit is "
                f"2^{MOST_ENUMERATED}. Use method='sample'."
            )
        if self.method == "enumerate" or (self.method == "auto" and few) or not space.units:
            return enumerate_models(space, self.top)
        from .sampler import sample_models

        return sample_models(space, names, self.top, self, seed)


def units_of(problem: Problem) -> list[Unit]:
    """List what a model may take or drop, leaving out whatever the unshrunk terms explain."""
    spans: dict[str, slice] = {}
    names = column_names(problem)
    for group in problem.groups:
        start, stop = group.columns.start, group.columns.stop
        if group.role.indivisible:
            name = problem.design.terms[group.term].name
            spans[name] = slice(spans.get(name, group.columns).start, stop)
        else:
            spans |= {names[j]: slice(j, j + 1) for j in range(start, stop)}
    units = [Unit(name, span, orthonormaliser(problem.X[:, span])) for name, span in spans.items()]
    return [unit for unit in units if unit.expansion.size]


def _estimate(problem: Problem, units: list[Unit], space: Space, average: Average) -> Estimate:
    """Express an average on the problem's columns."""
    moments, width = average.moments, problem.X.shape[1]
    ones, rest = moments.rows[:, 0], moments.rows[:, 1:]
    centred = triangular(rest - np.outer(ones, ones @ rest / (ones @ ones))).T
    gain, root = np.zeros(problem.X.T.shape), np.zeros((width, centred.shape[1]))
    diagonal = np.zeros(width)
    for unit, start, stop in zip(units, space.edges, space.edges[1:], strict=False):
        gain[unit.columns] = unit.expansion @ moments.gain[start:stop, :-1]
        root[unit.columns] = unit.expansion @ centred[start:stop]
        diagonal[unit.columns] = unit.expansion**2 @ moments.diagonal[start:stop]
    covariance = Covariance(root)
    if diagonal.any():
        covariance = replace(covariance, diagonal=diagonal, deflation=np.empty((width, 0)))
    null = null_log_evidence(space)
    names = [unit.name for unit in units]
    return Estimate(
        mean=gain @ problem.y,
        covariance=covariance,
        smoother=from_gain(problem, gain),
        sigma=float(np.sqrt(moments.noise_variance)),
        sigma_dof=problem.dof if problem.sigma is None else np.inf,
        log_evidence=None if average.log_bayes_factor is None else null + average.log_bayes_factor,
        tables={
            "inclusion": pd.DataFrame({"probability": average.inclusion}, index=names),
            "models": _models_table(names, average),
            **average.tables,
        },
        notes=average.notes,
    )


def _models_table(names: list[str], average: Average) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": [" + ".join(compress(names, model)) or "(none)" for model in average.models],
            "size": average.models.sum(axis=1),
            "log_bayes_factor": average.log_bayes_factors,
            "probability": average.probabilities,
        }
    )


def null_log_evidence(space: Space) -> float:
    """Log density of y with no effects: given σ, or under the improper prior 1 / σ."""
    half = space.dof / 2
    if space.sigma is None:
        return float(gammaln(half) - half * np.log(np.pi * space.total) - np.log(2))
    return float(-half * np.log(2 * np.pi * space.sigma**2) - space.total / (2 * space.sigma**2))
