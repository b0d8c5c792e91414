"""Refit a model in R from its rows, and measure how far the answers are from ours."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, dense_all
from grshrink_bases.errors import DataError, GRShrinkError, PriorError

from .. import priors
from ..fitting.fit import Fit
from ..fitting.mixing import mix_position
from ..fitting.shapes import inequalities_of
from ..priors.base import Counterpart
from ..reduction.residuals import net_response, weights_of
from ..results import FitResults
from . import session

_SCRIPTS = [str(Path(__file__).with_name(name)) for name in ("denison_george.R", "refit.R")]
_CODE = "for (script in scripts) source(script, local = TRUE); do.call(refit, arguments)"
_MOST_CELLS = 5e7
_WITH_FAMILIES = "refit_lm", "refit_mgcv"


def crosscheck(results: FitResults) -> pd.DataFrame:
    """Refit in R, on the same columns, and tabulate the differences.

    "ols" is refitted by ``lm``, "bma" by BMS, "ridge" by mgcv, and the other rules and priors by
    an implementation of the paper in R that shares no code with ours. Under "ridge" and
    "adaptive", R is given the prior covariance that the fit chose.

    Under another family, "ols" is refitted by ``glm`` and "ridge" by mgcv, from the responses and
    at the family's fitted parameters. The other priors' last weighted regression is refitted.

    Returns
    -------
    DataFrame
        A row for each quantity that R can check. `difference` is the largest absolute difference,
        `relative` is that over the largest absolute value, and `against` says what R ran.
    """
    posterior, prior = results.posterior, results.prior
    if posterior is None or prior is None or not posterior.problem.rows.in_memory:
        raise DataError("crosscheck needs the training rows in memory. Fit again from a frame.")
    if mix_position(posterior.design) is not None:
        raise GRShrinkError("R refits one basis at a time: use crosscheck(results.best_model).")
    if results.ar1:
        raise GRShrinkError("crosscheck assumes independent errors. Fit again with ar1=None.")
    if inequalities_of(posterior.design):
        raise GRShrinkError("R refits curves without their shapes. Fit again without shape=.")
    problem, design = posterior.problem, posterior.design
    if problem.elimination and not posterior.family.linear:
        raise GRShrinkError("crosscheck takes random terms only with a Gaussian response.")
    if problem.nobs * design.width > _MOST_CELLS:
        raise DataError(
            f"R would need {problem.nobs} rows by {design.width} columns at once, over the limit "
            f"of {_MOST_CELLS:.0e} numbers. Check a fit to some of the rows."
        )

    table = problem.working.rows.table
    raw = dense_all(design.blocks(table))
    parts = problem.unshrunk_columns, problem.shrunk_columns
    free, shrunk = (part.coding.lift(np.eye(len(part.term))) for part in parts)
    y, weights = net_response(table, problem.statistic.shift), weights_of(table)
    rows = raw
    if widening := problem.widening:  # each effect is a free column, with its prior as one more row
        factor = widening.elimination.factor
        unit = np.eye(factor.gram.spans[-1].stop)
        effects, priors_rows = (
            widening.joined(np.zeros((len(free), len(unit))), factor.each_level(each, unit))
            for each in (factor.roots, [np.linalg.inv(root).T for root in factor.roots])
        )
        free, shrunk = np.hstack([widening.joined(free), effects]), widening.joined(shrunk)
        rows = np.vstack([raw, priors_rows.T])
        y, weights = np.append(y, 0 * unit[0]), np.append(weights, np.ones(len(unit)))
    method = (
        prior.in_r(posterior)
        if problem.X.any()
        else Counterpart("lm", "refit_lm", {"sigma": posterior.sigma})
    )
    if method is None:
        raise PriorError(
            f"R has no exact counterpart of {priors.label(prior)}. crosscheck serves Beta(a, b) "
            f"and: {', '.join(name for name in priors.NAMED if name != 'dp')}."
        )
    arguments = {"y": y, "free": rows @ free, "X": rows @ shrunk, "weights": weights}
    against, refit, options, packages = _for_family(posterior, method)
    session.require("MASS", *packages)
    theirs = session.call(_CODE, scripts=_SCRIPTS, refit=refit, arguments=arguments | options)
    if widening:  # R counts a whole degree of freedom for each of those columns
        counted = np.sum(theirs.pop("edf", theirs.get("total_edf")))
        eliminated = posterior.term_edf[list(widening.elimination.groups.positions)].sum()
        theirs["total_edf"] = counted - len(unit) + eliminated
    pairs = _pairs(results, posterior, theirs, raw, np.hstack([free, shrunk]))

    found = {}
    for quantity, (ours, expected) in pairs.items():
        difference = np.abs(np.asarray(ours) - expected).max()
        found[quantity] = difference, difference / (np.abs(expected).max() or 1), against
    columns = ["difference", "relative", "against"]
    return pd.DataFrame.from_dict(found, "index", columns=columns).rename_axis("quantity")


def _for_family(posterior: Fit, method: Counterpart) -> Counterpart:
    """Have R maximise the family's own likelihood, where it has both the family and the prior."""
    family, table = posterior.family, posterior.problem.rows.table
    if family.linear:
        return method
    known, eased = family.in_r(), "Separation" in posterior.notes
    if not known or eased or family.link == "loglog" or method.function not in _WITH_FAMILIES:
        return method._replace(description=f"{method.description}, on the working response")
    link = "1/mu^2" if family.link == "inverse_squared" else family.link
    options = {
        "y": table.response,
        "weights": weights_of(table),
        "offset": np.zeros(len(table)) if table.offset is None else table.offset,
        "family": known[0],
        "family_options": {**known[1], "link": link},
        "first_mean": np.full(len(table), np.mean(np.asarray(table.response))),
        "sigma": posterior.sigma,
        "variances": posterior.estimate.variances,
    }
    plain = method.function == "refit_lm" and known[0] not in ("betar", "scat")
    return Counterpart("glm" if plain else "mgcv", "refit_family", options, ("mgcv",))


def _pairs(
    results: FitResults,
    posterior: Fit,
    theirs: dict[str, Any],
    raw: FloatArray,
    lift: FloatArray,
) -> dict[str, tuple[Any, FloatArray]]:
    """Match R's results, which are on the working columns, with what users see of ours.

    `raw` (n, p) holds the rows' raw columns, and `lift` (p, q) the working columns' raw ones.
    """
    problem, design = posterior.problem, posterior.design
    mean = lift @ theirs["coefficients"]
    if design.intercept is not None:
        mean[design.slices[design.intercept]] += problem.statistic.shift
    offset = problem.rows.table.offset
    predictor = raw @ mean + (0 if offset is None else offset)
    pairs = {"fitted values": (results.fittedvalues, posterior.family.mean(predictor))}
    if theirs.get("identified", True):
        pairs["coefficients"] = results.params, design.report(mean)
    if "root" in theirs and posterior.cov_type == "nonrobust" and not posterior.empirical:
        pairs["standard errors of fitted values"] = (
            results.get_prediction(which="linear").se_mean,
            np.linalg.norm(raw @ (lift @ theirs["root"]), axis=1),
        )
    if "edf" in theirs:
        term = np.concatenate([problem.unshrunk_columns.term, problem.term])
        by_term = np.bincount(term, theirs["edf"], len(design.terms)).astype(np.float64)
        pairs["edf of terms"] = posterior.term_edf, by_term
    if "total_edf" in theirs:
        pairs["edf"] = results.edf, theirs["total_edf"]
    if "inclusion" in theirs:
        pairs["inclusion probabilities"] = results.inclusion["probability"], theirs["inclusion"]
    exact = results.log_evidence is not None and posterior.family.linear
    if exact and len(theirs.get("log_evidence", ())):
        pairs["log evidence"] = results.log_evidence, theirs["log_evidence"]
    if "deviance" in theirs:
        pairs["deviance"] = results.deviance, theirs["deviance"]
    if "sigma" in theirs:
        pairs["sigma"] = posterior.sigma, theirs["sigma"]
    return pairs
