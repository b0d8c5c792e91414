"""From a problem to the Dirichlet process's chains, and from their draws to an estimate."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, dense_all
from grshrink_bases.errors import PriorError

from ...algebra.covariance import Covariance, squared_lengths
from ...algebra.decomposition import triangular
from ...canonical.form import ENOUGH_DOF, Canonical, from_gain
from ...problem.estimate import Estimate
from ...problem.problem import Problem
from ..sampling.chains import Draws, Run
from ..sampling.labels import column_names, group_name
from .options import Options
from .partitions import cluster_counts, spaced
from .sampler import Process, ScalePrior, average_gain, build_model, initial_state, start_chain
from .tables import grouping_tables, process_tables
from .urn import Urn, beta_urn, fixed_urn

VAGUE = 0.001  # Nott's shape and rate for σ²
LEAST_NOISE = 1e-6  # share of y's spread below which the unit of σ's prior does not fall
WATCHED_ROWS = 200
SMOOTHERS = 160  # draws over which the conditional smoother is averaged
WIDE_ROOT = 500  # draws that give the covariance, when there are more columns than draws
PLAIN = "plain terms"


def members_of(problem: Problem) -> tuple[dict[str, IntArray], list[IntArray]]:
    """List the columns of each named process, and of each smooth's polynomial part."""
    tied: dict[str, list[int]] = {}
    normal: dict[str, list[int]] = {}
    for group in problem.groups:
        name = PLAIN if group.role.parametric else group_name(problem, group)
        chosen = normal if group.role.trend else tied
        chosen.setdefault(name, []).extend(range(group.columns.start, group.columns.stop))
    return {name: np.array(each) for name, each in tied.items()}, [*map(np.array, normal.values())]


def response_unit(problem: Problem) -> float:
    """The unit of y in which σ² has its vague prior.

    It is the least-squares estimate of σ where there is one, and otherwise y's spread. In the
    spread's units, the prior's rate would swamp the residuals of precise data.
    """
    if problem.sigma is not None:
        return problem.sigma
    spread = max(float(np.sqrt(problem.y @ problem.y / problem.dof)), problem.least_sigma)
    canonical = Canonical.of(problem)
    if canonical.residual_dof < ENOUGH_DOF:
        return spread
    return max(canonical.noise().sigma, LEAST_NOISE * spread)


def urn_of(prior: Options, size: int) -> Urn | None:
    """The urn of a process with `size` coefficients; None if it ties nothing."""
    if prior.precision is None:
        return beta_urn(size, *prior.precision_prior)
    return None if prior.precision == np.inf else fixed_urn(size, prior.precision)


def fitted_values(problem: Problem) -> Callable[[FloatArray], FloatArray]:
    """Give the map from coefficients (q, m) to the fitted values whose convergence is watched.

    Those are at evenly spaced rows or, if the rows are not in memory, at the rotated rows that
    stand for them. The unshrunk terms' own noise, which is independent between draws, is left out.
    """
    rows = problem.rows
    if not rows.in_memory:
        return problem.X[spaced(len(problem.X), WATCHED_ROWS)].__matmul__
    table = rows.table[spaced(rows.nobs, WATCHED_ROWS)]
    raw = dense_all(problem.design.blocks(table))
    return lambda coefficients: raw @ problem.lift(coefficients)


def estimate(prior: Options, problem: Problem) -> Estimate:
    """Sample the posterior. The chains see y and each process's columns on a scale of 1."""
    width = problem.X.shape[1]
    if not width:
        raise PriorError("dp has no columns to shrink, as every term is unshrunk. Use 'ols'.")
    tied, normal = members_of(problem)
    unit, squares = response_unit(problem), squared_lengths(problem.X.T)
    y, lengths, processes = problem.y / unit, np.ones(width), []
    for i, columns in enumerate([*tied.values(), *normal]):
        lengths[columns] = length = np.sqrt(squares[columns].mean()) or 1.0
        urn = urn_of(prior, len(columns)) if i < len(tied) else None
        tau = max(float(np.linalg.norm(y)), 1.0) if prior.tau is None else prior.tau * length / unit
        processes.append(Process(columns, urn, tau, known=prior.tau is not None))
    noise = ScalePrior(VAGUE, VAGUE) if problem.sigma is None else ScalePrior(0, 0)
    model = build_model(problem.X / lengths, y, problem.dof, processes, noise)

    *streams, spare = np.random.default_rng(problem.seed).spawn(prior.chains + 1)
    chains = [start_chain(model, initial_state(model, processes, rng), rng) for rng in streams]
    fitted, units = fitted_values(problem), unit / lengths

    def watch(draws: Draws) -> Draws:
        values = fitted((draws["coefficients"] * units).reshape(-1, width).T)
        named = {f"fitted {i}": row.reshape(prior.chains, -1) for i, row in enumerate(values)}
        return {"sigma": draws["sigma"], **named}

    run = prior.run(chains, watch, width)
    labels = run.draws["labels"].reshape(-1, width)
    ratios = (run.draws["tau"] / run.draws["sigma"][..., None]).reshape(len(labels), -1)
    some = spaced(len(labels), SMOOTHERS)
    gain = average_gain(model, labels[some], ratios[some]) / lengths[:, None]
    result = summarise(problem, run, gain, units, unit)

    traces = {}
    for i, (name, (columns, urn, _, _)) in enumerate(zip(tied, processes, strict=False)):
        counts = cluster_counts(run.draws["labels"][..., columns])
        traces[name] = {
            "clusters": counts.astype(np.float64),
            "precision": np.full(counts.shape, np.inf) if urn is None else urn.draw(counts, spare),
            "tau": run.draws["tau"][..., i] * units[columns[0]],
        }
    return replace(
        result,
        tables={
            **grouping_tables(labels, result.mean, column_names(problem), tied),
            **process_tables(traces),
            "diagnostics": run.diagnostics,
        },
        traces={**result.traces, **flattened(traces)},
        notes={"Clusters": describe(traces, tied), **run.notes},
    )


def summarise(
    problem: Problem, run: Run, gain: FloatArray, units: FloatArray, unit: float
) -> Estimate:
    """Find the coefficients' moments. The mean averages their conditional means."""
    draws, sigmas = run.draws["coefficients"] * units, run.draws["sigma"] * unit
    mean = run.draws["mean"].mean(axis=(0, 1)) * units
    deviations = draws.reshape(-1, len(mean)) - mean
    if len(deviations) < 2 * len(mean):
        deviations = deviations[spaced(len(deviations), WIDE_ROOT)]
    root = triangular(deviations / np.sqrt(len(deviations))).T
    smoother = from_gain(problem, gain)
    left = max(problem.dof - float(smoother.edf.sum()), 1.0)
    return Estimate(
        mean=mean,
        covariance=Covariance(root),
        smoother=smoother,
        sigma=problem.sigma or float(np.sqrt(np.mean(sigmas**2))),
        sigma_dof=left if problem.sigma is None else np.inf,
        draws=draws,
        traces={"sigma": sigmas},
    )


def flattened(traces: dict[str, dict[str, FloatArray]]) -> dict[str, FloatArray]:
    """Name each trace, with its process in brackets if there are several."""
    return {
        f"{quantity}[{process}]" if len(traces) > 1 else quantity: trace
        for process, quantities in traces.items()
        for quantity, trace in quantities.items()
    }


def describe(traces: dict[str, dict[str, FloatArray]], tied: dict[str, IntArray]) -> str:
    """Word the posterior mean number of clusters."""
    clusters = sum(quantities["clusters"].mean() for quantities in traces.values())
    return f"{clusters:.1f} on average, among {sum(map(len, tied.values()))} coefficients"
