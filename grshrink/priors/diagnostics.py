"""Whether Markov chains have converged: rank-normalised R-hat and effective sample size."""

import numpy as np
from scipy.special import ndtri

from grshrink_bases.blocks import FloatArray


def normal_scores(draws: FloatArray) -> FloatArray:
    """Replace each quantity's draws (quantity, chain, draw) by the normal scores of their ranks."""
    pooled = draws.reshape(len(draws), -1)
    size = pooled.shape[1]
    by_half_rank = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty_like(pooled)
    for row, values in zip(scores, pooled, strict=True):
        order = values.argsort()
        ordered = values[order]
        starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
        if len(starts) == size - 1:
            row[order] = by_half_rank[::2]
        else:  # equal draws share their mean rank
            edges = np.concatenate([[0], starts, [size]])
            row[order] = np.repeat(by_half_rank[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(draws.shape)


def variances(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The within-chain and the pooled variance of (quantity, chain, draw) draws."""
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / draws.shape[2]) + draws.mean(axis=2).var(axis=1, ddof=1)


def scale_reduction(draws: FloatArray) -> FloatArray:
    """Gelman and Rubin's R-hat of (quantity, chain, draw) draws; 1 for a constant."""
    within, pooled = variances(draws)
    tiny = np.finfo(float).eps
    return np.sqrt(np.maximum(pooled, tiny) / np.maximum(within, tiny))


def effective_size(draws: FloatArray) -> FloatArray:
    """Effective sample size of (quantity, chain, draw) draws, by Geyer's monotone sequence."""
    _, chains, length = draws.shape
    within, pooled = variances(draws)
    padded = 1 << (2 * length - 1).bit_length()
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
    return np.where(varies, size / np.maximum(lag, 1 / np.log10(size)), size)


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
    scores = normal_scores(split)
    folded = normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    return np.maximum(scale_reduction(scores), scale_reduction(folded)), effective_size(scores)
