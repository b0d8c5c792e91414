"""The noise of a finished fit, as it is kept and as the summary tells it."""

import numpy as np

from ...priors import Prior, constants
from ...problem import Posterior
from .errors import shape_of
from .model import SCORES, Noise
from .steering import Steering, has_noise_to_see


def final_noise(
    posterior: Posterior, current: Steering, prior: Prior
) -> tuple[Noise, dict[str, str]]:
    """Describe the errors about `posterior`, which was fitted to the `current` round."""
    weighting, variance, ratio = current.weighting, current.variance, 1.0
    if not has_noise_to_see(posterior):
        exact = current.has_wild_rows and posterior.sigma <= posterior.problem.faintest_noise
        return Noise(variance), {"Noise": "none, but for some wild rows"} if exact else {}
    errors = (judgement := current.judge(posterior)).errors
    if current.power < 1:  # the mean has moved, and its errors with it
        weighting = judgement.weighting
        variance = weighting.variance if weighting else None
        if weighting and variance and not current.correlation:
            # σ weighs the rows by how much they are left to miss, and the mean variance does not.
            ratio = weighting.tails.scale / posterior.sigma
            variance = variance.times(ratio**2)
    informed = errors.informed
    if np.count_nonzero(informed) < constants.NOISE_DOF:
        return Noise(variance), {}
    variances = Noise(variance).variances(errors.table, errors.mean)[informed]
    standardised = errors.values[informed] / np.sqrt(variances)
    wild = np.mean(np.abs(standardised) * ratio > weighting.tails.wild) if weighting else 0.0
    shape = shape_of(standardised / posterior.sigma, current.redundancy)

    found = []
    if variance:
        names = ", ".join(term.name for term in variance.design.terms[1:]) or "nothing"
        low, high = posterior.sigma * np.sqrt(np.quantile(variances, [0.01, 0.99]))
        found.append(f"sd varies with {names}, from {low:.3g} to {high:.3g}")
    if wild:
        count = round(wild * posterior.problem.nobs)
        about = "about " * (len(informed) < posterior.problem.nobs)
        found.append(f"{about}{count} wild row{'s' * (count > 1)}")
    if shape is not None:
        low, high = np.interp([-1.96, 1.96], SCORES, shape)
        found.append(f"not normal: 95% of errors lie from {low:.1f} to {high:+.1f} sd")
    if variance and not variance.asked:  # new rows' errors are larger beside it than its own were
        variance = variance.times(1 + 2 * variance.edf / len(standardised))
    assert posterior.design.support is not None
    learnt = prior.is_default and (variance is not None or shape is not None)
    noise = Noise(variance, shape, positive=learnt and posterior.design.support.low >= 0)
    return noise, {"Noise": "; ".join(found) or "one variance, no wild rows"}
