"""From arrays and processes to chains of the compiled sweep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray

from ..sampling.chains import Chain, Draws, similar_columns
from .kernels import Model, State, sweep
from .urn import Urn

#: Columns up to which each coefficient is reassigned with the cluster values integrated out.
COLLAPSED = 300
#: Beyond that, the most clusters at which swaps, splits and merges are proposed.
MOST_SLOTS = 100
#: Proposals in a sweep: of swaps, and of splits or merges, per coefficient; and the most of each.
SWAPS, SPLITS, MOST_PROPOSALS = 0.6, 0.4, 60
EFFORT = 16  # see `Model.effort`


class Process(NamedTuple):
    """The prior of some coefficients, which is the normal base measure itself if `urn` is None."""

    columns: IntArray
    urn: Urn | None
    tau: float  #: the base measure's standard deviation if `known`, or else its prior's median
    known: bool


class ScalePrior(NamedTuple):
    """The inverse gamma prior on σ². A `shape` of zero fixes σ at 1."""

    shape: float
    rate: float


def build_model(
    X: FloatArray, y: FloatArray, dof: int, processes: Sequence[Process], noise: ScalePrior
) -> Model:
    """Gather a regression of `y` (r,) on `X` (r, p) and its priors for the kernel."""
    width = X.shape[1]
    owner, partners = np.zeros(width, np.int64), np.zeros((width, 4), np.int64)
    opening = np.ones((len(processes), max(len(each.columns) for each in processes) + 1))
    can_tie = np.zeros(width, dtype=bool)
    for i, (columns, urn, _, _) in enumerate(processes):
        owner[columns] = i
        if urn is not None and len(columns) > 1:
            can_tie[columns] = True
            opening[i, : len(columns) + 1] = urn.opening
            partners[columns] = columns[similar_columns(X.T[columns], partners.shape[1])]
    movable = np.flatnonzero(can_tie)
    # A split or merge needs two coefficients of one process.
    pairs = np.sum(np.bincount(owner[movable]) ** 2) / max(len(movable), 1) ** 2
    return Model(
        columns=np.array(X.T, order="C"),
        y=np.array(y),
        dof=float(dof),
        process=owner,
        opening=opening,
        movable=movable,
        partners=partners,
        tau_scales=np.array([0.0 if each.known else each.tau for each in processes]),
        sigma_shape=float(noise.shape),
        sigma_rate=float(noise.rate),
        most_slots=width if width <= COLLAPSED else MOST_SLOTS,
        swaps=min(round(SWAPS * len(movable)), MOST_PROPOSALS),
        splits=round(min(SPLITS * len(movable), MOST_PROPOSALS) / (pairs or 1)),
        effort=float(EFFORT),
    )


def initial_state(model: Model, processes: Sequence[Process], rng: np.random.Generator) -> State:
    """Start from a random partition and scattered scales."""
    width, rows = model.columns.shape
    labels, numbers = np.arange(width), np.zeros(2 * width + len(processes) + 1)
    coefficients, mean, scales = np.split(numbers, [width, 2 * width])
    for i, (columns, urn, tau, known) in enumerate(processes):
        if urn is not None:
            clusters = rng.integers(1, min(len(columns), 20), endpoint=True)
            labels[columns] = columns[rng.integers(clusters, size=len(columns))]
        scales[i] = tau if known else tau * len(columns) ** -rng.uniform(0, 0.5)
    scales[-1] = np.exp(rng.uniform(-0.5, 0.5)) if model.sigma_shape else 1
    room = min(width, max(rows, model.most_slots + model.splits))
    return State(
        labels,
        numbers,
        coefficients,
        mean,
        scales,
        tally=np.zeros((4, width), np.int64),
        sums=np.zeros((width, rows)),
        factor=np.zeros((room, rows + width)),
        work=np.zeros((8, rows + width)),
    )


def start_chain(model: Model, state: State, rng: np.random.Generator) -> Chain:
    """Make the chain that advances `state`."""
    width, (gamma_rng,) = len(state.labels), rng.spawn(1)
    held = None if width <= COLLAPSED else np.zeros(width)

    def advance(count: int, thin: int) -> Draws:
        gammas = gamma_rng.standard_gamma(model.sigma_shape + model.dof / 2, (count, thin))
        labels, numbers = np.empty((count, width), np.int32), np.empty((count, len(state.numbers)))
        sweep(model, state, held, rng, gammas, labels, numbers)
        return {
            "labels": labels,
            "coefficients": numbers[:, :width],
            "mean": numbers[:, width : 2 * width],
            "tau": numbers[:, 2 * width : -1],
            "sigma": numbers[:, -1],
        }

    return advance


def average_gain(model: Model, labels: IntArray, ratios: FloatArray) -> FloatArray:
    """Average (X'X + penalty)⁻¹X' (p, r) over `labels` (m, p) and each τ/σ in `ratios` (m, ·)."""
    width, rows = model.columns.shape
    gain = np.zeros((width, rows))
    for partition, ratio in zip(labels, ratios[:, model.process], strict=True):
        order, sizes = partition.argsort(), np.bincount(partition)
        sums = np.add.reduceat(model.columns[order] * ratio[order, None], sizes.cumsum() - sizes)
        if len(sums) <= rows:
            solution = np.linalg.solve(sums @ sums.T + np.eye(len(sums)), sums)
        else:
            solution = np.linalg.solve(sums.T @ sums + np.eye(rows), sums.T).T
        gain += solution[partition] * ratio[:, None]
    return gain / len(labels)
