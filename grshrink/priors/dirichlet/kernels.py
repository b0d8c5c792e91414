"""The compiled sweep of the Dirichlet process sampler.

With K clusters, let W (r, K) hold each cluster's summed columns times τ/σ. The cluster values are
then τφ, with φ ~ N(0, I) and y/σ ~ N(Wφ, I). `factorise` makes the rows of [W' | I] orthonormal,
which gives [Q | S], and φ has posterior mean S'Qy/σ and covariance S'S. With more clusters than
rows it works on [I | W], and the same product of the two sides is the mean. No cross-product is
formed, so nearly collinear spline columns keep their digits.

Every move is an offset. Let some coefficients, whose summed column is x, leave their cluster's
value by d. With φ integrated out the likelihood of d is exp(score d − information d²/2), and
given d the mean of φ moves by −pull d. Joining another cluster is one linear constraint on that
Gaussian: `tie` gives its density, and `move` makes the change of rank one to [Q | S].
"""

import math
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.jit import kernel

from ..sampling.compiled import subroutine

LARGEST_RATIO = 1e6  # of τ to σ; beyond it, an offset's information is rounding error
UNDERFLOW = 100.0  # log likelihood below the best at which a slot is passed over


class Model(NamedTuple):
    """The data and the priors. Scales are listed as each process's τ, and then σ."""

    columns: FloatArray  #: (p, r)
    y: FloatArray  #: (r,)
    dof: float
    process: IntArray  #: (p,)
    opening: FloatArray  #: (process, K) the urn's weight for a new cluster, beside K others
    movable: IntArray  #: the coefficients that can share a value
    partners: IntArray  #: (p, m) similar columns of the same process
    tau_scales: FloatArray  #: of each τ's half-Cauchy prior; zero holds τ fixed
    sigma_shape: float  #: of the inverse gamma prior on σ²; zero holds σ fixed
    sigma_rate: float
    most_slots: int  #: the number of clusters up to which `regroup` is affordable
    swaps: int  #: proposals in each sweep
    splits: int
    #: With more other clusters than this in its process, a move is tried with proportionally less
    #: probability, as it costs more and matters less. No move changes that number.
    effort: float


class State(NamedTuple):
    """A chain's position, and then its working space. Clusters live in numbered slots."""

    labels: IntArray  #: (p,) each coefficient's slot
    numbers: FloatArray  #: the next three, end to end
    coefficients: FloatArray  #: (p,)
    mean: FloatArray  #: (p,) of the coefficients, given the labels and scales
    scales: FloatArray
    tally: IntArray  #: (4, p), whose rows are named below
    sums: FloatArray  #: (slot, r) W'
    factor: FloatArray  #: (row, r + slot) [Q | S]
    work: FloatArray  #: (8, r + p), whose rows are named below


SIZES, OWNERS, COUNTS, SCRATCH = range(4)  # per slot, per slot, per process, per coefficient
COLUMN, LOADINGS, SCORES, PULL, MEAN, SPREAD, EXPONENT, WEIGHT = range(8)


@subroutine
def dot(left: FloatArray, right: FloatArray, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total


@subroutine
def add(target: FloatArray, multiple: float, source: FloatArray, size: int) -> None:
    for i in range(size):
        target[i] += multiple * source[i]


@subroutine
def assign(target: FloatArray, multiple: float, source: FloatArray, size: int) -> None:
    for i in range(size):
        target[i] = multiple * source[i]


@subroutine
def clear(target: FloatArray, size: int) -> None:
    for i in range(size):
        target[i] = 0.0


@subroutine
def arrange(labels: IntArray, process: IntArray, tally: IntArray) -> int:
    """Number the clusters in order of appearance, count them, and return how many there are."""
    for j in range(len(labels)):
        tally[SIZES, j] = tally[COUNTS, j] = tally[SCRATCH, j] = 0
    slots = int(np.int64(0))  # a literal would make numba compile its users twice
    for j in range(len(labels)):
        if tally[SCRATCH, labels[j]] == 0:
            tally[OWNERS, slots] = process[j]
            tally[COUNTS, process[j]] += 1
            slots += 1
            tally[SCRATCH, labels[j]] = slots
        labels[j] = tally[SCRATCH, labels[j]] - 1
        tally[SIZES, labels[j]] += 1
    return slots


@subroutine
def factorise(model: Model, state: State, slots: int, rank: int) -> float:
    """Fill `rank` rows of the factor and their scores; return the log determinant of its root."""
    rows, factor, sigma = len(model.y), state.factor, state.scales[-1]
    width = rows + slots
    for k in range(slots):
        clear(state.sums[k], rows)
    for j in range(len(state.labels)):
        ratio = state.scales[model.process[j]] / sigma
        add(state.sums[state.labels[j]], ratio, model.columns[j], rows)
    log_determinant = 0.0
    for k in range(rank):
        row = factor[k]
        clear(row, width)
        if rank == slots:
            add(row, 1.0, state.sums[k], rows)
            row[rows + k] = 1.0
        else:
            for i in range(slots):
                row[rows + i] = state.sums[i, k]
            row[k] = 1.0
        for earlier in range(k):
            add(row, -dot(row, factor[earlier], width), factor[earlier], width)
        length = math.sqrt(dot(row, row, width))
        assign(row, 1 / length, row, width)
        state.work[SCORES, k] = dot(row, model.y, rows) / sigma
        log_determinant += math.log(length)
    return log_determinant


@subroutine
def tie(work: FloatArray, to: int, score: float, information: float) -> tuple[float, float]:
    """Give the likelihood ratio of moving to slot `to`, as exp(first) / sqrt(second)."""
    slope, gap, spread = 1 + work[PULL, to], work[MEAN, to], work[SPREAD, to]
    scale = slope * slope + information * spread
    exponent = score * (score * spread + 2 * slope * gap) - information * gap * gap
    return exponent / (2 * scale), scale


@subroutine
def probe(
    factor: FloatArray, work: FloatArray, rows: int, slots: int, home: int, product: float
) -> tuple[float, float]:
    """Find the score and information of an offset from slot `home`, and the terms of each tie.

    The offset is along the working column, whose `product` with y/σ is given.
    """
    information = dot(work[COLUMN], work[COLUMN], rows)
    score = product
    for k in range(slots):
        work[PULL, k] = work[MEAN, k] = work[SPREAD, k] = 0.0
    for i in range(slots):
        loading, own, side = dot(factor[i], work[COLUMN], rows), work[SCORES, i], factor[i][rows:]
        work[LOADINGS, i], centre = loading, side[home]
        information -= loading * loading
        score -= loading * own
        for k in range(slots):
            contrast = side[k] - centre
            work[PULL, k] += loading * contrast
            work[MEAN, k] += own * contrast
            work[SPREAD, k] += contrast * contrast
    return score, max(information, 0.0)


@subroutine
def move(
    factor: FloatArray,
    work: FloatArray,
    rows: int,
    slots: int,
    home: int,
    to: int,
    information: float,
    product: float,
) -> None:
    """Update the factor and its scores as the column just probed goes from `home` to `to`."""
    slope, width, mix = 1 + work[PULL, to], rows + slots, work[WEIGHT]
    root = math.copysign(math.sqrt(slope * slope + information * work[SPREAD, to]), slope)
    clear(mix, width)
    mixed_score = 0.0
    for i in range(slots):
        contrast = factor[i, rows + to] - factor[i, rows + home]
        share = work[LOADINGS, i] + information / (slope + root) * contrast
        add(mix, share, factor[i], width)
        mixed_score += share * work[SCORES, i]
    add(mix, -1.0, work[COLUMN], rows)
    for i in range(slots):
        contrast = (factor[i, rows + to] - factor[i, rows + home]) / root
        add(factor[i], -contrast, mix, width)
        work[SCORES, i] -= contrast * (mixed_score - product)


@subroutine
def empty_slot(tally: IntArray, slots: int, process: int) -> int:
    """Find an empty slot of the process, or else give it slot number `slots`."""
    for k in range(slots):
        if tally[SIZES, k] == 0 and tally[OWNERS, k] == process:
            return k
    tally[SIZES, slots], tally[OWNERS, slots] = 0, process
    return slots


@subroutine
def extend(factor: FloatArray, work: FloatArray, rows: int, slots: int) -> int:
    """Add an empty slot to the factor, and return the new number. Its value has only its prior."""
    clear(factor[slots], rows + slots)
    for k in range(slots + 1):
        factor[k, rows + slots] = k == slots
    work[SCORES, slots] = 0.0
    return slots + 1


@subroutine
def choose(
    tally: IntArray,
    work: FloatArray,
    openings: FloatArray,
    slots: int,
    home: int,
    spare: int,
    score: float,
    information: float,
    uniform: float,
) -> int:
    """Draw a slot for one coefficient of `home`, from the urn times the likelihood."""
    process, highest, total = tally[OWNERS, home], -math.inf, 0.0
    opening = openings[process, tally[COUNTS, process] - (spare == home)]
    for k in range(slots):
        weight = opening if k == spare else tally[SIZES, k] - (k == home)
        work[WEIGHT, k], work[EXPONENT, k] = 0.0, -math.inf
        if weight > 0 and tally[OWNERS, k] == process:
            exponent, scale = tie(work, k, score, information)
            work[WEIGHT, k], work[EXPONENT, k] = weight / math.sqrt(scale), exponent
            highest = max(highest, exponent)
    for k in range(slots):
        if work[EXPONENT, k] > highest - UNDERFLOW:
            total += work[WEIGHT, k] * math.exp(work[EXPONENT, k] - highest)
        work[WEIGHT, k] = total
    for k in range(slots):
        if work[WEIGHT, k] > uniform * total:
            return k
    return home


@subroutine
def relabel(labels: IntArray, tally: IntArray, j: int, to: int) -> None:
    """Put coefficient j in slot `to`."""
    home = labels[j]
    tally[SIZES, home] -= 1
    tally[COUNTS, tally[OWNERS, home]] += (tally[SIZES, to] == 0) - (tally[SIZES, home] == 0)
    tally[SIZES, to] += 1
    labels[j] = to


@subroutine
def reassign(model: Model, state: State, slots: int, rng: np.random.Generator) -> int:
    """Redraw each label with the values integrated out; return the number of slots in use."""
    rows, sigma, tally, work = len(model.y), state.scales[-1], state.tally, state.work
    for j in model.movable:
        home, process = state.labels[j], model.process[j]
        if rng.random() * (tally[COUNTS, process] - (tally[SIZES, home] == 1)) > model.effort:
            continue
        spare = home if tally[SIZES, home] == 1 else empty_slot(tally, slots, process)
        if spare == slots:
            slots = extend(state.factor, work, rows, slots)
        assign(work[COLUMN], state.scales[process] / sigma, model.columns[j], rows)
        product = dot(work[COLUMN], model.y, rows) / sigma
        score, information = probe(state.factor, work, rows, slots, home, product)
        uniform = rng.random()
        to = choose(tally, work, model.opening, slots, home, spare, score, information, uniform)
        if to != home:
            move(state.factor, work, rows, slots, home, to, information, product)
            relabel(state.labels, tally, j, to)
    return slots


@subroutine
def reassign_held(
    model: Model, state: State, slots: int, values: FloatArray, rng: np.random.Generator
) -> None:
    """Redraw each label with the values φ held, which costs O(r + K) and not O(K (r + K))."""
    rows, sigma, tally, work = len(model.y), state.scales[-1], state.tally, state.work
    column, residuals = work[COLUMN], work[SCORES]
    assign(residuals, 1 / sigma, model.y, rows)
    for j in range(len(state.labels)):
        values[state.labels[j]] = state.coefficients[j] / state.scales[model.process[j]]
        add(residuals, -state.coefficients[j] / sigma, model.columns[j], rows)
    for j in model.movable:
        home, process = state.labels[j], model.process[j]
        spare = home if tally[SIZES, home] == 1 else empty_slot(tally, slots, process)
        slots, before = max(slots, spare + 1), values[home]
        assign(column, state.scales[process] / sigma, model.columns[j], rows)
        score, information = dot(column, residuals, rows), dot(column, column, rows)
        for k in range(slots):
            work[PULL, k], work[MEAN, k], work[SPREAD, k] = 0.0, values[k] - before, 0.0
        work[MEAN, spare], work[SPREAD, spare], uniform = -before, 1.0, rng.random()
        to = choose(tally, work, model.opening, slots, home, spare, score, information, uniform)
        if to == spare:
            centre = (score + information * before) / (1 + information)
            values[to] = centre + rng.standard_normal() / math.sqrt(1 + information)
        add(residuals, before - values[to], column, rows)
        relabel(state.labels, tally, j, to)


@subroutine
def regroup(model: Model, state: State, slots: int, rng: np.random.Generator) -> None:
    """Propose to swap the labels of similar columns, and to split and merge clusters.

    Two coefficients are split if they are together and merged if not. The others follow the
    first with a uniform probability, which is the urn's own law, so that of the prior and the
    proposal only the opening weight is left in the ratio. By symmetry that probability may be
    below a half, and the smaller cluster may be the one that moves.
    """
    rows, sigma, tally, work = len(model.y), state.scales[-1], state.tally, state.work
    labels, occupied = state.labels, 0
    for k in range(slots):
        occupied += tally[SIZES, k] > 0
    for attempt in range(model.swaps + model.splits):
        swap, one = attempt < model.swaps, model.movable[int(rng.random() * len(model.movable))]
        pool = model.partners[one] if swap else model.movable
        other, process = pool[int(rng.random() * len(pool))], model.process[one]
        if tally[SIZES, labels[one]] > tally[SIZES, labels[other]]:
            one, other = other, one
        home, to, odds, share = labels[one], labels[other], 1.0, 1.0
        if one == other or model.process[one] != model.process[other]:
            continue
        if rng.random() * (tally[COUNTS, process] - (to != home)) > model.effort:
            continue
        if to == home:
            if swap or occupied == model.most_slots:
                continue
            to, share = empty_slot(tally, slots, process), rng.random() / 2
            odds = model.opening[process, tally[COUNTS, process]]
            if to == slots:
                slots = extend(state.factor, work, rows, slots)
        elif not swap:
            odds = 1 / model.opening[process, tally[COUNTS, process] - 1]
        ratio, movers, tally[SCRATCH, 0] = state.scales[process] / sigma, 1, one
        assign(work[COLUMN], -ratio * swap, model.columns[other], rows)
        for j in range(0 if swap else len(labels)):
            if labels[j] == home and j != one and j != other and rng.random() < share:
                tally[SCRATCH, movers] = j
                movers += 1
        for i in range(movers):
            add(work[COLUMN], ratio, model.columns[tally[SCRATCH, i]], rows)
        product = dot(work[COLUMN], model.y, rows) / sigma
        score, information = probe(state.factor, work, rows, slots, home, product)
        exponent, scale = tie(work, to, score, information)
        if math.log(rng.random() * math.sqrt(scale) / odds) < exponent:
            move(state.factor, work, rows, slots, home, to, information, product)
            occupied -= tally[COUNTS, process]
            for i in range(movers):
                relabel(labels, tally, tally[SCRATCH, i], to)
            if swap:
                relabel(labels, tally, other, home)
            occupied += tally[COUNTS, process]


@subroutine
def residual_squares(model: Model, state: State, slots: int, values: FloatArray) -> float:
    """Put y/σ − W `values` in the working column, and return its squared length."""
    rows, residuals = len(model.y), state.work[COLUMN]
    assign(residuals, 1 / state.scales[-1], model.y, rows)
    for k in range(slots):
        add(residuals, -values[k], state.sums[k], rows)
    return dot(residuals, residuals, rows)


@subroutine
def log_posterior(model: Model, state: State, slots: int, rank: int) -> float:
    """Log density of the log scales given the partition; leaves the mean of φ in the work."""
    total, mean = -factorise(model, state, slots, rank), state.work[MEAN]
    clear(mean, slots)
    for i in range(rank):
        add(mean, state.work[SCORES, i], state.factor[i][len(model.y) :], slots)
    total -= (residual_squares(model, state, slots, mean) + dot(mean, mean, slots)) / 2
    for i in range(len(model.tau_scales)):
        total -= math.log(state.scales[i] + model.tau_scales[i] ** 2 / state.scales[i])
    sigma: float = state.scales[-1]
    return (
        total - (model.dof + 2 * model.sigma_shape) * math.log(sigma) - model.sigma_rate / sigma**2
    )


@subroutine
def jump(model: Model, state: State, slots: int, rank: int, rng: np.random.Generator) -> None:
    """Take a Metropolis step in one scale, with the cluster values integrated out.

    Afterwards the factor and the mean of φ are those of the current scales.
    """
    scales = state.scales
    which = int(rng.random() * len(scales))
    old = scales[which]
    prior = model.sigma_shape if which == len(scales) - 1 else model.tau_scales[which]
    new = old * math.exp(rng.standard_normal() * (0.1 + 1.5 * rng.random() ** 2) * (prior > 0))
    scales[which] = new
    proposed = log_posterior(model, state, slots, rank)
    if prior > 0:
        scales[which] = old
        if math.log(rng.random()) < proposed - log_posterior(model, state, slots, rank):
            scales[which] = new
            log_posterior(model, state, slots, rank)


@subroutine
def redraw(
    model: Model, state: State, slots: int, rank: int, rng: np.random.Generator, gamma: float
) -> None:
    """Draw the cluster values, then σ (from the standard `gamma` variate) and each τ."""
    rows, scales, work, tally = len(model.y), state.scales, state.work, state.tally
    # A draw from the prior, corrected by the gain times the residual of data that it generated.
    values = work[PULL]
    for k in range(slots):
        values[k] = rng.standard_normal()
    residual_squares(model, state, slots, values)
    for i in range(rows):
        work[COLUMN, i] += rng.standard_normal()
    for i in range(rank):
        add(values, dot(state.factor[i], work[COLUMN], rows), state.factor[i][rows:], slots)
    for j in range(len(state.labels)):
        state.coefficients[j] = scales[model.process[j]] * values[state.labels[j]]
        state.mean[j] = scales[model.process[j]] * work[MEAN, state.labels[j]]

    if model.sigma_shape > 0:
        squares = residual_squares(model, state, slots, values) * scales[-1] ** 2
        scales[-1] = math.sqrt((model.sigma_rate + squares / 2) / gamma)
    for i in range(len(model.tau_scales)):
        if model.tau_scales[i] > 0:
            # A half-Cauchy τ has an inverse gamma square, whose rate is exponential given τ.
            squares = -2 * math.log(1 - rng.random()) / (1 + (scales[i] / model.tau_scales[i]) ** 2)
            chi_squared = rng.standard_normal() ** 2
            for k in range(slots):
                if tally[OWNERS, k] == i:
                    squares += values[k] ** 2
                    chi_squared += rng.standard_normal() ** 2
            scales[i] = min(
                scales[i] * math.sqrt(squares / chi_squared), LARGEST_RATIO * scales[-1]
            )


@kernel
def sweep(
    model: Model,
    state: State,
    held: FloatArray | None,
    rng: np.random.Generator,
    gammas: FloatArray,
    labels: IntArray,
    numbers: FloatArray,
) -> None:
    """Advance `state` by a sweep for each of `gammas` (draw, thin), and record each draw.

    Given room `held` (p,) for the cluster values, single labels are drawn with those held.
    """
    width = len(state.labels)
    for draw in range(len(gammas)):
        for step in range(gammas.shape[1]):
            slots = arrange(state.labels, model.process, state.tally)
            if held is not None:
                reassign_held(model, state, slots, held, rng)
                slots = arrange(state.labels, model.process, state.tally)
            if len(model.movable) and slots <= model.most_slots:
                factorise(model, state, slots, slots)
                if held is None:
                    slots = reassign(model, state, slots, rng)
                regroup(model, state, slots, rng)
                slots = arrange(state.labels, model.process, state.tally)
            rank = min(slots, len(model.y))
            jump(model, state, slots, rank, rng)
            redraw(model, state, slots, rank, rng, gammas[draw, step])
        for j in range(width):
            labels[draw, j] = state.labels[j]
        for i in range(numbers.shape[1]):
            numbers[draw, i] = state.numbers[i]
