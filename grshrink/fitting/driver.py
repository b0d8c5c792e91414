"""One fit from end to end: the errors' correlation, the prior, controls and robust covariance."""

from dataclasses import fields, replace
from numbers import Real
from typing import Any

import numpy as np

from grshrink_bases.errors import DataError, GRShrinkError

from .. import priors
from ..problem import Posterior
from ..problem.problem import Problem
from ..reduction.correlation import Errors
from ..reduction.rowwise import LinearFit
from . import controls as confounding
from . import series as correlation
from .fit import Fit
from .mixing import average, mix_position


def fit(prior: priors.Prior, problem: Problem, *, ar1: Any) -> Fit:
    """Fit `problem` under `prior`. The options are those of `GRShrink.fit`."""
    errors, note, posterior = _errors(prior, problem, ar1)
    problem = correlation.with_errors(problem, errors)
    first = posterior or average(prior, problem)
    mixed, adaptive = mix_position(problem.design) is not None, isinstance(prior, priors.Adaptive)

    def finished(posterior: Posterior) -> Fit:
        result = Fit(
            **{each.name: getattr(posterior, each.name) for each in fields(Posterior)},
            errors=errors,
            prior=prior,
            tested=problem if mixed else first.problem,
            tested_variances=first.estimate.variances if adaptive else None,
        )
        if note:
            result = replace(result, ar1=errors.rho, notes={**result.notes, "AR(1)": note})
        return _unwhitened(result) if errors.rho else result

    result = finished(_deconfounded(prior, first) if adaptive else first)
    return result if first.best is None else replace(result, best=finished(first.best))


def _errors(
    prior: priors.Prior, problem: Problem, ar1: Any
) -> tuple[Errors, str, Posterior | None]:
    """Settle the correlation. Also give a note of it, and the fit if one was made on the way."""
    automatic = isinstance(ar1, str) and ar1 == "auto"
    given = isinstance(ar1, Real) and not isinstance(ar1, bool) and abs(float(ar1)) < 1
    if not (automatic or given or ar1 is None):
        raise GRShrinkError(f'ar1 must be "auto", None or a number between -1 and 1, not {ar1!r}.')
    statistics = problem.statistics
    regular = [term.name for term in problem.design.terms if term.regular]
    if not ar1 or (automatic and not (regular and prior.shrinks)):
        return Errors(statistics), "", None
    if not statistics.rows.in_memory:
        why = f"{regular[0]} runs along a series, so ar1={ar1!r}" if automatic else "ar1"
        raise DataError(
            f"{why} needs the rows in order, which Dask does not give. Pass ar1=None to treat "
            "the errors as independent, or fit in memory."
        )
    along = correlation.axes(problem) or [correlation.Axis("the rows", np.arange(problem.nobs))]
    judged, posterior, axis = problem, None, along[0]
    if automatic or len(along) > 1:
        judged = correlation.flexible(problem, along)
    if automatic:
        default = priors.NAMED["adaptive"]
        independent = default.posterior(judged)
        axis, rho = correlation.estimate(judged, independent, along)
        if not rho and prior == default and judged is problem:
            posterior = independent
    else:
        rho = float(ar1)
        if len(along) > 1:
            each = (
                correlation.evidence_at(judged, Errors(statistics, a.order), rho) for a in along
            )
            axis = along[int(np.argmax(list(each)))]
    how = "given" if given else "estimated" if rho else "no clear evidence of any"
    note = f"correlation {rho:.3g} along {axis.name} ({how})"
    return Errors(statistics, axis.order, rho), note, posterior


def _deconfounded(prior: priors.Prior, posterior: Posterior) -> Posterior:
    """Fit again with controls if any unshrunk term needs them."""
    needed = confounding.controls(posterior)
    if not needed:
        return posterior
    controls = tuple(control for each in needed.values() for control in each)
    controlled = prior.posterior(replace(posterior.problem, controls=controls))
    names = ", ".join(posterior.design.terms[position].name for position in needed)
    note = f"what the shrunk terms predict of {names} is left unshrunk, to prevent bias"
    # The evidence has to stay a density of the same contrasts as other fits'.
    return replace(
        controlled,
        notes={**controlled.notes, "Confounding": note},
        log_evidence=posterior.log_evidence,
    )


def _unwhitened(fit: Fit) -> Fit:
    """Put the sums of squares and the columns' means back on the rows as they are."""
    plain = fit.errors.statistics.of(fit.design)
    residuals = plain.response - plain.columns @ LinearFit.of(fit).mean
    return replace(
        fit,
        log_evidence=correlation.log_evidence(fit, fit.errors),
        whitened_squares=_whitened_squares(fit),
        residual_squares=float(residuals @ residuals),
        total_squares=plain.total_squares(fit.centred),
        column_means=plain.column_means,
    )


def _whitened_squares(fit: Fit) -> float:
    if fit.best is None:
        return fit.residual_squares
    whitened = fit.errors.whitened(fit.design)
    residuals = whitened.response - whitened.columns @ LinearFit.of(fit).mean
    return float(residuals @ residuals)
