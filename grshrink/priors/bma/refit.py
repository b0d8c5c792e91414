"""ModelMoments of a list of models, each fitted afresh."""

from collections.abc import Iterator

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask

from ...algebra.decomposition import eigh
from .space import ALIASED, ModelMoments, Space

BATCH = 2**20  # numbers in one stack of designs
CORRELATED = 400  # columns whose covariances are all kept, if there are fewer rows than this


def batches(columns: Mask, rows: int) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the positions (m,) of models that have k columns each, and those columns (m, k)."""
    widths = columns.sum(axis=1)
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        for models in np.array_split(
            alike, min(len(alike), 1 + len(alike) * width * rows // BATCH)
        ):
            yield models, columns[models].nonzero()[1].reshape(len(models), width)


def pseudo_inverses(designs: FloatArray) -> FloatArray:
    """Pseudo-inverses (m, k, r) of designs (m, r, k), so aliased columns share their effect."""
    if designs.shape[2] <= designs.shape[1]:
        orthonormal, triangles = np.linalg.qr(designs)
        if (np.abs(np.diagonal(triangles, axis1=1, axis2=2)) > ALIASED).all():
            return np.asarray(np.linalg.inv(triangles) @ orthonormal.mT)
    return np.asarray(np.linalg.pinv(designs, ALIASED))


def refit(space: Space, models: Mask, probabilities: FloatArray) -> ModelMoments:
    """Sum the posterior moments of `models` (m, units), weighted by `probabilities` (m,).

    With very many columns, those least often in a model keep their variances but not their
    covariances, so that the result stays small.
    """
    rows, width = space.X.shape
    columns = space.columns_of(models)
    usage = np.einsum("m,mp->p", probabilities, columns)
    core = np.argsort(-usage, kind="stable")[: max(CORRELATED, rows)]
    slots = np.full(width, len(core))  # the others fall into one spare slot
    slots[core] = np.arange(len(core))

    gain, squares = np.zeros((width, rows)), np.zeros(width)
    within = np.zeros((len(core) + 1, len(core) + 1))
    means, noise = np.zeros((len(models), len(core) + 1)), np.zeros(len(models))
    for batch, used in batches(columns, rows):
        designs, weights = space.X.T[used].mT, probabilities[batch, None]
        inverses = pseudo_inverses(designs)
        estimates = inverses @ space.y
        residuals = space.y - (designs @ estimates[..., None])[..., 0]
        noise[batch] = space.noise_variance((residuals**2).sum(axis=1))
        covariances = space.shrinkage * noise[batch, None, None] * (inverses @ inverses.mT)
        estimates *= space.shrinkage
        means[batch[:, None], slots[used]] = estimates
        np.add.at(squares, used, weights * (estimates**2 + np.einsum("mkk->mk", covariances)))
        cells = slots[used][:, :, None] * len(within) + slots[used][:, None, :]
        np.add.at(within.ravel(), cells.ravel(), (weights[..., None] * covariances).ravel())
        cells = used[..., None] * rows + np.arange(rows)
        np.add.at(gain.ravel(), cells.ravel(), (weights[..., None] * inverses).ravel())
    gain *= space.shrinkage

    values, vectors = eigh(within[:-1, :-1])
    between = np.sqrt(probabilities)[:, None] * np.insert(means[:, :-1], 0, 1, axis=1)
    stacked = np.vstack([between, np.insert((vectors * np.sqrt(values.clip(0))).T, 0, 0, axis=1)])
    root = np.zeros((len(core) + 1, width + 1))
    root[:, np.insert(core + 1, 0, 0)] = np.linalg.qr(stacked, mode="r")
    diagonal = np.where(slots == len(core), (squares - (gain @ space.y) ** 2).clip(0), 0)
    return ModelMoments(gain, root, diagonal, float(probabilities @ noise))
