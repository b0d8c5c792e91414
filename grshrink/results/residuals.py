"""Each kind of residual, under any family."""

from functools import partial

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ..families import predictive
from ..reduction import residuals as linear
from .query import Query, error_variances, forecasting
from .record import Record

KINDS = ("response", "pearson", "deviance", "quantile", "working")
#: The normal scores through which the noise's shape is inverted.
_SCORES = np.linspace(-4, 4, 33)


def residuals(record: Record, query: Query, kind: str, seed: int = 0) -> FloatArray:
    """Give the residuals of the rows in `query`, of one of the `KINDS`."""
    design, family = record.extrapolation.design, record.family
    cost = design.row_cost
    if not family.linear:
        values = query.map(partial(of_family, record, kind), cost)
        return predictive.normal_scores(values, seed) if kind == "quantile" else values
    errors = forecasting(record, query).map(partial(linear.residuals, design, record.mean), cost)
    if kind in ("response", "working"):
        return errors
    if kind == "deviance":
        weights = query.rows.table.weights
        return errors if weights is None else errors * np.sqrt(query.spread(weights))
    pearson = errors / (record.sigma * np.sqrt(query.spread(error_variances(record, query))))
    if kind == "pearson":
        return pearson
    excess = record.noise.excess(_SCORES)
    return np.asarray(pearson - np.interp(pearson, _SCORES + excess, excess))


def of_family(record: Record, kind: str, table: Table) -> FloatArray:
    """Give a chunk's residuals under a link; for "quantile", the chances that they lie between."""
    family, response = record.family, table.response
    assert response is not None
    predictor = linear.fitted(record.extrapolation.design, record.mean, table)
    mean = predictive.possible_means(family, predictor)
    weights = np.ones(len(table)) if table.weights is None else table.weights
    match kind:
        case "pearson":
            return np.asarray((response - mean) * np.sqrt(weights / family.variance(mean)))
        case "deviance":
            squares = weights * np.maximum(family.deviance(response, mean), 0)
            return np.asarray(np.copysign(np.sqrt(squares), response - mean))
        case "quantile":
            return predictive.chances_around(family, response, mean, weights)
        case "working":
            score, information = family.scoring(response, predictor, mean)
            return score / information
    return response - mean
