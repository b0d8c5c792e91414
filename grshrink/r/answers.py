"""What the R class asks of Python. Both rpy2 and reticulate bring its questions here.

An R object holds its fit as a pickle, so it needs no live Python object, and survives ``saveRDS``.
"""

import pickle
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from grshrink_bases.errors import GRShrinkError
from grshrink_formulas.frames.r_frames import from_parts

from .. import families
from ..fitted import Results
from ..model import GRShrink
from .description import describe, table

CLASS = str(Path(__file__).with_name("class.R"))
#: R's and mgcv's names, with the parameters that such a family can fix.
_FAMILIES = {
    "negative binomial": ("negative_binomial", "theta"),
    "tweedie": ("tweedie", "power"),
    "beta regression": ("beta", "precision"),
    "scaled t": ("student", "nu", "dispersion"),
}


def answer(question: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Answer, with any error and warnings as text for R to raise as its own."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            if "fit" in arguments:
                arguments["fit"] = pickle.loads(arguments["fit"])
            reply = {"value": _QUESTIONS[question](**arguments)}
        except Exception as error:  # rpy2 would print it, and give R a NULL
            reply = {"error": str(error)}
    return reply | {"warnings": [str(each.message) for each in caught]}


def answer_in_lists(question: str, arguments: dict[str, Any]) -> Any:
    """Answer without arrays, which reticulate converts only if it is as new as numpy."""
    return _in_lists(answer(question, arguments))


def _in_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _in_lists(each) for name, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _numbers(packed: bytes | None) -> Any:
    return None if packed is None else np.array(np.frombuffer(packed))


def _frame(packed: dict[str, Any]) -> pd.DataFrame:
    columns = {
        each["name"]: from_parts(
            _numbers(each["values"]), set(each["classes"]), each["levels"], each["zone"]
        )
        for each in packed["columns"]
    }
    return pd.DataFrame(columns, range(packed["rows"]))


def _whole(values: Any) -> dict[str, Any]:
    """Read R's 5 as an integer. An empty R list has no names, so it comes as no dict."""
    return {
        name: int(each) if isinstance(each, float) and each.is_integer() else each
        for name, each in dict(values).items()
    }


def _family(name: str, link: str | None = None, fixed: Any = ()) -> families.Family:
    name, *parameters = _FAMILIES.get(name, (name,))
    given = dict(zip(parameters, fixed, strict=False))
    if "dispersion" in given:  # mgcv gives its root
        given["dispersion"] **= 2
    family = families.resolve(name)
    link = "inverse_squared" if link == "1/mu^2" else link or family.link
    return replace(family, link=link, **given)


def _fit(
    formula: str,
    data: dict[str, Any],
    family: dict[str, Any],
    constants: Any,
    unshrunk: list[str],
    options: dict[str, Any],
    **columns: bytes,
) -> dict[str, Any]:
    model = GRShrink.from_formula(
        formula,
        _frame(data),
        eval_env=EvalEnvironment([_whole(constants)]),
        family=_family(**family),
        unshrunk="auto" if unshrunk == ["auto"] else unshrunk,
        **{name: _numbers(packed) for name, packed in columns.items()},
    )
    return describe(model.fit(**_whole(options)))


def _predict(
    fit: Results,
    kind: str,
    errors: bool,
    exclude: list[str],
    data: dict[str, Any] | None = None,
    offset: bytes | None = None,
) -> dict[str, Any]:
    new, shift = None if data is None else _frame(data), _numbers(offset)
    if kind in ("terms", "lpmatrix") and exclude:
        raise GRShrinkError('exclude= goes with type "link" or "response".')
    if kind == "lpmatrix":
        return {"parts": {"fit": table(pd.DataFrame(fit.design_matrix(new)))}}
    if kind == "terms":
        return _terms(fit, new, shift, errors)
    which = "linear" if kind == "link" else "mean"
    found = fit.get_prediction(new, offset=shift, which=which, exclude=exclude or None)
    parts = {"fit": found.predicted_mean} | ({"se.fit": found.se_mean} if errors else {})
    return {"parts": {name: {"columns": {name: each}} for name, each in parts.items()}}


def _terms(fit: Results, new: pd.DataFrame | None, offset: Any, errors: bool) -> dict[str, Any]:
    """Give each term's part. As in R, the intercept stands apart and the offset is left out."""
    design, parts = fit.record.design, fit.contributions(new, offset=offset)
    names = [term.name for at, term in enumerate(design.terms) if at != design.intercept]
    found = {"fit": table(parts[names])}
    if errors:
        if new is None:
            raise GRShrinkError('The errors of type "terms" need newdata: pass the training data.')
        spreads = {name: fit.partial_effect(name, new)["se"] for name in names}
        found["se.fit"] = table(pd.DataFrame(spreads))
    constant = 0.0 if design.intercept is None else parts.iloc[:, design.intercept].mean()
    return {"parts": found, "constant": constant}


def _residuals(fit: Results, kind: str) -> Any:
    """Give mgcv's residuals, of which only "scaled.pearson" are divided by the scale's root."""
    values = np.asarray(fit.residuals(kind=kind.removeprefix("scaled.")))
    if kind.endswith("pearson"):
        return values * fit.scale ** ((fit.family.linear - (kind != "pearson")) / 2)
    return values


def _confint(fit: Results, level: float) -> dict[str, Any]:
    limits = np.asarray(fit.conf_int(1 - level))
    return table(pd.DataFrame(limits, list(fit.record.design.parameter_names)))


_QUESTIONS: dict[str, Callable[..., Any]] = {
    "fit": _fit,
    "predict": _predict,
    "residuals": _residuals,
    "confint": _confint,
    "vcov": lambda fit: np.ravel(fit.cov_params()),
}
