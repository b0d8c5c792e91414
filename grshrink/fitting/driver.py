"""One fit from end to end."""

from grshrink_bases.errors import GRShrinkError, PriorError

from ..families import Family
from ..priors import Prior, label
from ..problem import Problem
from . import gaussian, scoring
from .fit import Fit
from .gaussian import ErrorOptions
from .mixing import mix_position


def fit(prior: Prior, problem: Problem, family: Family, options: ErrorOptions) -> Fit:
    """Fit `problem` under `prior`."""
    if family.linear:
        return gaussian.fit(prior, problem, family, options)
    _refuse_gaussian_parts(prior, problem, family, options)
    return scoring.fit(prior, problem, family)


def _refuse_gaussian_parts(
    prior: Prior, problem: Problem, family: Family, options: ErrorOptions
) -> None:
    only = (
        "is for a Gaussian response with the identity link, not for the "
        f"{family.name} family with the {family.link} link."
    )
    if prior.gaussian_only:
        raise PriorError(f"{label(prior)} {only} The default prior serves every family.")
    if (position := mix_position(problem.design)) is not None:
        raise PriorError(f"{problem.design.terms[position].name} {only} Use s() in its place.")
    instead = "For dependent rows, add a random() term or use cov_type='cluster'."
    if options.ar1 not in ("auto", None, 0):
        raise GRShrinkError(f"ar1= {only} {instead}")
    if options.series is not None:
        raise GRShrinkError(f"series= {only} {instead}")
    if options.noise not in ("auto", "constant"):
        raise GRShrinkError(f"noise= {only} The family says how the variance follows the mean.")
