"""Markov chains run side by side until their diagnostics say that they have converged."""

import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from numbers import Real
from threading import Event
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.errors import ConvergenceWarning, DataError, PriorError
from grshrink_formulas import cores

from ... import progress
from ...problem.problem import Problem
from ..ridge import Ridge
from .diagnostics import diagnose

Draws = dict[str, NDArray[Any]]
"""Named arrays whose leading axes are (draw,) for one chain and (chain, draw) for several."""
Chain = Callable[[int, int], Draws]
"""``chain(count, thin)`` runs ``count * thin`` more sweeps and returns every `thin`-th state."""

RHAT_LIMIT = 1.01
FIRST_SWEEPS = 500
BATCH = 16  # quantities that are diagnosed together
WARM_UP = 0.2  # the share of a chain that is discarded
#: After this share of the default cap, a run ends if its effective sample size, growing at the rate
#: so far, would not reach this share of `min_ess` by the cap. Such chains are stuck.
PATIENCE, HOPELESS = 0.1, 0.25
SLICE_SECONDS = 0.1  # how long a chain runs between looks at Ctrl-C


@dataclass(frozen=True)
class Run:
    """The kept draws, the diagnostics of each watched quantity and the sweeps of each chain."""

    draws: Draws
    diagnostics: pd.DataFrame
    sweeps: int
    converged: bool

    @property
    def notes(self) -> dict[str, str]:
        """Lines for the summary."""
        chains, kept = next(iter(self.draws.values())).shape[:2]
        table = self.diagnostics
        figures = f"R-hat at most {table['rhat'].max():.4f}, ESS at least {table['ess'].min():.0f}"
        return {
            "Sampler": f"{chains} chains of {self.sweeps:,} sweeps, {chains * kept:,} draws kept",
            "Converged": f"{'yes' if self.converged else 'NO'}: {figures}",
        }


def check_counts(prior: object, **least: int) -> None:
    """Refuse any of a prior's named options that is set but is not a large enough integer."""
    for name, floor in least.items():
        value = getattr(prior, name)
        unset = value is None and getattr(type(prior), name) is None
        if not (unset or (isinstance(value, int | np.integer) and value >= floor)):
            raise PriorError(f"{name} must be a whole number of at least {floor}, not {value!r}.")


def check_positive(**options: object) -> None:
    """Refuse any option that is set but is not a positive, finite number."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise PriorError(f"{name} must be a positive, finite number, not {value!r}.")


def similar_columns(columns: FloatArray, count: int = 4) -> IntArray:
    """For each row of `columns` (p, r), the `count` others most correlated with it."""
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    units = columns / np.where(lengths > 0, lengths, 1)
    nearest = []
    for first in range(0, len(units), 256):
        distances = -np.abs(units[first : first + 256] @ units.T)
        np.fill_diagonal(distances[:, first:], 1)
        found = distances.argpartition(min(count, len(units)) - 1, axis=1)[:, :count]
        nearest.append(np.sort(found, axis=1)[:, np.arange(count) % found.shape[1]])
    return np.vstack(nearest)


def join(parts: Sequence[Draws], combine: Callable[[list[Any]], NDArray[Any]]) -> Draws:
    """Combine the arrays of the same name."""
    return {name: combine([part[name] for part in parts]) for name in parts[0]}


class ChainPool:
    """Advances chains on a pool of threads, in slices short enough to stop between."""

    def __init__(self, chains: Sequence[Chain], pool: ThreadPoolExecutor, cap: int) -> None:
        self.chains, self.pool, self.cap = chains, pool, cap
        self.sweeps = [0] * len(chains)
        self.slices = [4.0] * len(chains)
        self.stopped = Event()

    def advance_one(self, which: int, count: int, thin: int) -> Draws:
        """Take `count` draws from one chain; how they are sliced does not change them."""
        parts: list[Draws] = []
        while count and not self.stopped.is_set():
            size = min(count, max(1, int(self.slices[which] / thin)))
            start = time.perf_counter()
            parts.append(self.chains[which](size, thin))
            self.slices[which] = size * thin * SLICE_SECONDS / (time.perf_counter() - start + 1e-4)
            self.sweeps[which] += size * thin
            count -= size
        return {} if count else join(parts, np.concatenate)

    def advance(self, count: int, thin: int) -> Draws:
        """Take `count` draws from every chain."""
        jobs = [self.pool.submit(self.advance_one, i, count, thin) for i in range(len(self.chains))]
        try:
            while wait(jobs, timeout=SLICE_SECONDS).not_done:
                done = sum(self.sweeps) // len(self.chains)
                progress.report(f"sweep {done:,} of at most {self.cap:,}")
        except BaseException:
            self.stopped.set()
            raise
        return join([job.result() for job in jobs], np.stack)


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The options of the priors that sample.

    Parameters
    ----------
    chains : int
    min_ess : int
        The chains run until every watched quantity has this effective sample size, and an R-hat
        below 1.01.
    max_sweeps : int, optional
        The cap for each chain. By default 4,000,000 / columns, but from 2,000 to 50,000;
        chains that are stuck then stop sooner.
    threads : int, optional
        By default, one for each chain or core. The results do not depend on it.
    """

    chains: int = 4
    min_ess: int = 400
    max_sweeps: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, chains=1, min_ess=1, max_sweeps=20, threads=1)

    def prepared(self, problem: Problem) -> Problem:
        """Give each ``s()`` the basis that ridge grows for it, so that chains need run only once.

        Ridge estimates σ even if it is given: one that is too small would make all noise look like
        detail. A problem too small to give σ a posterior mean is refused.
        """
        if problem.dof < (3 if problem.sigma is None else 1):
            raise DataError(
                f"{type(self).__name__} needs three rows more than there are unshrunk columns, "
                f"or one more if sigma is given. There are only {problem.nobs}."
            )
        grows = any(term.basis and term.basis.refined() for term in problem.design.terms)
        if not grows:
            return problem
        return replace(Ridge().posterior(replace(problem, sigma=None)).problem, sigma=problem.sigma)

    def run(self, chains: Sequence[Chain], watch: Callable[[Draws], Draws], width: int) -> Run:
        """Lengthen the chains, by half at a time, until they converge or reach the cap.

        The first fifth of a chain is always left out, and the rest is thinned as it grows.
        `watch` maps the draws to the named (chain, draw) quantities that must converge, and
        `width` is the number of columns.
        """
        cap = self.max_sweeps or int(np.clip(4_000_000 // width, 2_000, 50_000))
        most = max(1000 if width <= 500 else 400, 4 * self.min_ess // len(chains))
        workers = min(len(chains), self.threads or cores())
        with ThreadPoolExecutor(workers) as pool:
            runner, thin = ChainPool(chains, pool, cap), 1
            draws = runner.advance(min(cap, FIRST_SWEEPS), thin)
            while True:
                sweeps = runner.sweeps[0]
                kept = round(sweeps * (1 - WARM_UP)) // thin
                draws = {name: values[:, -kept:] for name, values in draws.items()}
                more = min(sweeps // 2, cap - sweeps)
                impatient = self.max_sweeps is None and sweeps >= PATIENCE * cap
                needed = HOPELESS * self.min_ess * sweeps / cap if impatient else 0
                needed = np.inf if more < 2 * thin else needed
                if run := self._judge(pool, draws, watch(draws), sweeps, needed):
                    break
                if (sweeps + more) * (1 - WARM_UP) > most * thin:
                    draws = {name: values[:, ::-2][:, ::-1] for name, values in draws.items()}
                    thin *= 2
                draws = join([draws, runner.advance(more // thin, thin)], np.hstack)
        if not run.converged:
            warnings.warn(
                f"The chains had not converged after {sweeps:,} sweeps each. See "
                "results.diagnostics, and raise the prior's max_sweeps.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return run

    def _judge(
        self, pool: ThreadPoolExecutor, draws: Draws, watched: Draws, sweeps: int, needed: float
    ) -> Run | None:
        """Finish the run, unless some quantity is unconverged but has the ESS `needed` to go on."""
        quantities = list(watched.values())
        batches = (quantities[i : i + BATCH] for i in range(0, len(quantities), BATCH))
        figures, converged, last = [], True, False
        for rhat, ess in pool.map(lambda batch: diagnose(np.array(batch, np.float64)), batches):
            converged &= bool(rhat.max() < RHAT_LIMIT and ess.min() > self.min_ess)
            last |= not ess.min() >= needed
            if not (converged or last):
                return None
            figures.append(np.column_stack([rhat, ess]))
        table = pd.DataFrame(np.vstack(figures), index=list(watched), columns=["rhat", "ess"])
        return Run(draws, table, sweeps, converged)
