"""The average over a space of models that is too large to enumerate."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..sampling.chains import Chain, Draws, Sampling, similar_columns
from .kernels import Target, sweep
from .refit import refit
from .space import ALIASED, Average, Space

WATCHED = 30  # units whose indicators must converge: those whose inclusion is most in doubt
IN_DOUBT = 0.05  # the least probability of being in, and of being out, for one of those


def start_chain(target: Target, rng: np.random.Generator) -> Chain:
    """Start a chain from a random model."""
    width, corner = target.columns.shape
    included = rng.random(len(target.partners)) < min(0.5, target.max_rank / (4 * width))
    room = min(width, corner) + 1
    factor, owners = np.zeros((room, corner + room)), np.zeros(room, np.int64)

    def advance(count: int, thin: int) -> Draws:
        models, log_factors = np.empty((count, len(included)), bool), np.empty(count)
        sweep(target, included, factor, owners, rng, thin, models, log_factors)
        return {"models": models, "log_bayes_factor": log_factors}

    return advance


def watch(names: Sequence[str], draws: Draws) -> Draws:
    """Pick out the model's size and evidence, and the indicators that are most in doubt."""
    models = draws["models"]
    certainty = np.abs(models.mean(axis=(0, 1)) - 0.5)
    units = np.sort(certainty.argsort(kind="stable")[:WATCHED])
    return {
        "size": models.sum(axis=2),
        "log_bayes_factor": draws["log_bayes_factor"],
        **{f"has {names[i]}": models[..., i] for i in units if certainty[i] < 0.5 - IN_DOUBT},
    }


def sample_models(
    space: Space, names: Sequence[str], top: int, sampling: Sampling, seed: int
) -> Average:
    """Average over the models that the chains visit, by their frequencies."""
    target = Target(
        np.ascontiguousarray(np.column_stack([space.X.T, space.y @ space.X])),
        space.edges,
        similar_columns(space.X.T[space.edges[:-1]]),
        space.log_prior,
        space.total,
        float(space.dof),
        float(space.c),
        float(space.sigma or 0),
        int(space.max_rank),
        ALIASED,
    )
    generators = np.random.default_rng(seed).spawn(sampling.chains)
    chains = [start_chain(target, rng) for rng in generators]
    run = sampling.run(chains, partial(watch, names), space.X.shape[1])
    visited = run.draws["models"].reshape(-1, space.units)
    packed = np.packbits(visited, axis=1)
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    models, frequencies = visited[first], counts / len(visited)
    log_factors = run.draws["log_bayes_factor"].ravel()[first]
    best = np.argsort(-log_factors - space.log_prior[models.sum(axis=1)], kind="stable")[:top]
    return Average(
        refit(space, models, frequencies),
        visited.mean(axis=0),
        models[best],
        frequencies[best],
        log_factors[best],
        None,
        {"Models": f"{len(models):,} among the draws", **run.notes},
        {"diagnostics": run.diagnostics},
    )
