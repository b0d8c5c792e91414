"""Why two fits' likelihoods, or their evidence, cannot be set against each other.

Each function gives the reason, or None if there is none.
"""

import numpy as np

from ..overall import OverallResults
from ..record import Record


def likelihood_obstacle(one: OverallResults, other: OverallResults) -> str | None:
    """Likelihoods compare when they are of the same observations, on the same measure."""
    if one.nobs != other.nobs:
        return f"are to different rows ({one.nobs} and {other.nobs})"
    first, second = one.record.design, other.record.design
    if one.findings.sample and other.findings.sample:
        responses = one.findings.sample.same_responses(other.findings.sample)
        weights = one.findings.sample.same_weights(other.findings.sample)
    else:  # format 1 kept only the spread of the weighted response
        weights = first.weighted == second.weighted
        spreads = one.record.goodness.null_deviance, other.record.goodness.null_deviance
        responses = not weights or bool(np.isclose(*spreads, rtol=1e-9, atol=0))
    if not responses and first.response_name != second.response_name:
        return f"have different responses ({first.response_name} and {second.response_name})"
    if not responses:
        return f"are to different rows, or different values of {first.response_name}"
    if not weights:
        return "have different weights"
    if one.record.family.discrete != other.record.family.discrete:
        return "have a discrete and a continuous family"
    return None


def evidence_obstacle(one: OverallResults, other: OverallResults) -> str | None:
    """An unshrunk term has a flat prior, whose height cancels only if both fits have the term."""
    if obstacle := likelihood_obstacle(one, other):
        return obstacle
    if not same_family(one.record, other.record):
        return "have different families"
    if _improper_sigma(one.record) != _improper_sigma(other.record):
        return "differ in the prior for σ, which is improper under bma"
    if names := _unshrunk(one.record) ^ _unshrunk(other.record):
        listed = ", ".join(sorted(names)[:5]) + ", ..." * (len(names) > 5)
        return f"leave different terms unshrunk ({listed})"
    return None


def same_family(one: Record, other: Record) -> bool:
    """Whether the distributions and links are the same, whatever their parameters came to."""
    return (one.family.name, one.family.link) == (other.family.name, other.family.link)


def _improper_sigma(record: Record) -> bool:
    return record.prior.lower().startswith("bma") and not record.sigma_given


def _unshrunk(record: Record) -> set[str]:
    terms, intercept = record.design.terms, record.design.intercept
    free = np.flatnonzero(~record.term_shrunk)
    return {"Intercept" if at == intercept else terms[at].name for at in free}
