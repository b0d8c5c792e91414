"""Whether Markov chains have converged: rank-normalised R-hat and effective sample size."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from grshrink_bases.blocks import FloatArray


@lru_cache(maxsize=4)
def scores_by_half_rank(size: int) -> FloatArray:
    """Give Blom's normal scores of the ranks 1, 1½, 2, ..., `size`."""
    return np.asarray(ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4)))


def normal_scores(ordered: FloatArray) -> FloatArray:
    """Give the normal scores of sorted draws. Equal draws share their mean rank."""
    table, rises = scores_by_half_rank(len(ordered)), ordered[1:] != ordered[:-1]
    if rises.all():
        return table[::2]
    edges = np.concatenate([[0], rises.nonzero()[0] + 1, [len(ordered)]])
    return np.repeat(table[edges[:-1] + edges[1:] - 1], edges[1:] - edges[:-1])


def rank_normalise(draws: FloatArray) -> FloatArray:
    """Score the draws (quantity, chain, draw), and their distances from the median: (2, ...)."""
    pooled = draws.reshape(len(draws), -1)
    orders, scores = pooled.argsort(), np.empty((2, *pooled.shape))
    middle = pooled.shape[1] // 2
    for values, order, plain, folded in zip(pooled, orders, *scores, strict=True):
        ordered = values[order]
        plain[order] = normal_scores(ordered)
        distances = np.abs(ordered - (ordered[middle - 1] + ordered[middle]) / 2)
        merged = distances.argsort(kind="stable")  # two sorted runs, so this takes one pass
        folded[order[merged]] = normal_scores(distances[merged])
    return scores.reshape(2, *draws.shape)


def variances(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The within-chain and the pooled variance of (..., chain, draw) normal scores."""
    length, means = draws.shape[-1], draws.mean(axis=-1)
    spread = (np.vecdot(draws, draws) / length - means**2).mean(axis=-1)
    return spread * length / (length - 1), spread + means.var(axis=-1, ddof=1)


def scale_reduction(draws: FloatArray) -> FloatArray:
    """Gelman and Rubin's R-hat of (..., chain, draw) normal scores; 1 for a constant."""
    within, pooled = variances(draws)
    tiny = np.finfo(float).eps
    return np.sqrt(np.maximum(pooled, tiny) / np.maximum(within, tiny))


def effective_size(draws: FloatArray) -> FloatArray:
    """Effective sample size of (quantity, chain, draw) draws, by Geyer's monotone sequence."""
    _, chains, length = draws.shape
    within, pooled = variances(draws)
    padded = 128 * -(-length // 64)
    spectrum = np.fft.rfft(draws - draws.mean(axis=2, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = np.fft.irfft(power)[:, : 2 * ((length - 1) // 2)] / length
    varies = pooled > np.finfo(float).eps
    correlation = 1 - (within[:, None] - autocovariance) / np.where(varies, pooled, 1)[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    pairs[:, -1] = 0
    last_even = correlation[np.arange(len(pairs)), 2 * (pairs > 0).sum(axis=1)]
    lag = 2 * pairs.clip(0).sum(axis=1) - 1 + last_even.clip(0)
    size = chains * length
    return np.asarray(size / np.where(varies, np.maximum(lag, 1 / np.log10(size)), 1))


def diagnose(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Rank-normalised split R-hat and bulk effective sample size (Vehtari et al., 2021).

    Parameters
    ----------
    draws : (quantity, chain, draw) array

    Returns
    -------
    rhat, ess : (quantity,) arrays
        R-hat is the larger of those of the draws and of their distances from the median.
    """
    half = draws.shape[2] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    scores = rank_normalise(split)
    return scale_reduction(scores).max(axis=0), effective_size(scores[0])
