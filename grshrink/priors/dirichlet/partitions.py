"""Summaries of sampled partitions."""

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray


def tie_probabilities(labels: IntArray) -> FloatArray:
    """The share of the partitions `labels` (m, p) in which each pair is tied, as (p, p)."""
    by_item = np.ascontiguousarray(labels.T)
    ties = np.eye(len(by_item))
    for j, item in enumerate(by_item):
        ties[j, :j] = ties[:j, j] = (by_item[:j] == item).sum(axis=1, dtype=np.int32) / len(labels)
    return ties


def representative(labels: IntArray, ties: FloatArray) -> int:
    """Choose the one of `labels` (m, p) that loses least information about the others.

    The loss is Wade and Ghahramani's lower bound on the expected variation of information,
    which needs only the tie probabilities `ties` (p, p).
    """
    losses = np.zeros(len(labels))
    for j, probabilities in enumerate(ties):
        mates = labels == labels[:, j, None]
        losses += np.log(mates.sum(axis=1) / (mates @ probabilities) ** 2)
    return int(losses.argmin())


def cluster_counts(labels: IntArray) -> IntArray:
    """Count the distinct values along the last axis."""
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(labels)), axis=-1))


def spaced(total: int, most: int) -> IntArray:
    """Choose at most `most` evenly spaced positions out of `total`."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.intp)
