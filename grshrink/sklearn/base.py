"""What the estimators share: reading X, fitting, and predicting for levels that are new."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.errors import DataError, GRShrinkError, unknown
from grshrink_formulas import Data, as_series
from grshrink_formulas.expressions.operations import unwrapped
from grshrink_formulas.expressions.tree import Name

from ..model import GRShrink

_UNSEEN = ("error", "average")


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A subclass has `formula`, `prior`, `standardize`, `unshrunk`, `unseen` and `random_state`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Keep a data frame's own types, so that factors and dates reach the formula."""
        if isinstance(X, pd.DataFrame) or hasattr(X, "collect_schema"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if not isinstance(frame := X, pd.DataFrame):
                columns = (data := Data(X)).read(data.names)
                frame = pd.DataFrame({name: as_series(each) for name, each in columns.items()})
        else:
            values = validate_data(self, X, reset=reset, dtype=np.float64, accept_sparse="csr")
            frame = pd.DataFrame(values.toarray() if hasattr(values, "toarray") else values)
        default = [f"x{j}" for j in range(self.n_features_in_)]
        frame = frame.set_axis(list(getattr(self, "feature_names_in_", default)), axis=1)
        if self._terms in (".", "s(.)"):  # dummies are then numbers, as they are in an array
            frame = frame.astype(dict.fromkeys(frame.select_dtypes("bool"), np.float64))
        return frame.reset_index(drop=True)

    @property
    def _terms(self) -> str:
        return "." if self.formula is None else str(self.formula).split("~", 1)[-1].strip()

    def _training(self, X: Any, y: Any, dtype: str | None) -> tuple[pd.DataFrame, Any]:
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if self.unseen not in _UNSEEN:
            raise GRShrinkError(unknown("value of unseen", self.unseen, _UNSEEN))
        frame = self._frame(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, input_name="y", dtype=dtype), warn=True)
        check_consistent_length(frame, y)
        if len(y) < 2:
            raise DataError("Cannot fit to 1 sample: at least two rows are needed.")
        return frame, y

    def _fit(self, frame: pd.DataFrame, y: Any, weights: Any, family: Any, **options: Any) -> None:
        response = "y"
        while response in frame:
            response += "_"
        model = GRShrink.from_formula(
            f"{response} ~ {self._terms}",
            pd.concat([frame, pd.Series(y, name=response)], axis=1),
            eval_env=EvalEnvironment([{"np": np}]),
            family=family,
            weights=weights,
            missing="raise",
            standardize=self.standardize,
            unshrunk=self.unshrunk,
        )
        seed = self.random_state or 0
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.results_ = model.fit(self.prior, seed=int(seed), **options)
        self.results_.remove_data()
        factors = (each for each in model.design.encoder.categorical if not each.pooled)
        names = {x.column for each in factors if isinstance(x := unwrapped(each.expression), Name)}
        counts = pd.Series(np.ones(len(frame)) if weights is None else weights)
        self._shares = {
            name: counts[counts > 0].groupby(frame[name], observed=True).sum() / counts.sum()
            for name in sorted(names)
        }

    def _coefficients(self, columns: list[str]) -> tuple[float, FloatArray]:
        """Give the intercept, and the other coefficients in the order of the columns they read."""
        design, params = self.results_.record.design, np.asarray(self.results_.params)
        place = {name: at for at, name in enumerate(columns)}
        intercept, found = 0.0, [[np.empty(0)] for _ in columns]
        for term, own in zip(design.terms, design.parameter_slices, strict=True):
            if term.variables:
                found[place[term.variables[0]]].append(params[own])
            else:
                intercept = float(params[own][0])
        by_column = [np.concatenate(each) for each in found]
        if all(len(each) <= 1 for each in by_column):
            return intercept, np.array([each.sum() for each in by_column])
        return intercept, np.concatenate(by_column)

    def _rows(self, X: Any) -> tuple[pd.DataFrame, IntArray, FloatArray]:
        """Give rows to predict, the row of `X` that each stands for, and its share of that row.

        A row with a new level becomes one for each known level, in their training shares.
        """
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        shares = np.ones(len(frame))
        for name, known in self._shares.items():
            new = (frame[name].notna() & ~frame[name].isin(known.index)).to_numpy()
            if not new.any():
                continue
            if self.unseen == "error":
                raise DataError(
                    f"{name} has the level {frame[name][new].tolist()[0]!r}, which was not in the "
                    f"training rows. Pass unseen='average' to {type(self).__name__} to average "
                    f"over the known levels, or write random({name}) in its formula."
                )
            copies = np.where(new, len(known), 1)
            frame, shares = (
                frame.iloc[np.repeat(np.arange(len(frame)), copies)],
                shares.repeat(copies),
            )
            values, count = frame[name].to_numpy(dtype=object, copy=True), int(new.sum())
            values[new.repeat(copies)] = np.tile(known.index.to_numpy(dtype=object), count)
            shares[new.repeat(copies)] *= np.tile(known.to_numpy(), count)
            frame = frame.assign(**{name: values})
        return frame.reset_index(drop=True), frame.index.to_numpy(), shares

    def _predictor(self, frame: pd.DataFrame, rows: IntArray, shares: FloatArray) -> FloatArray:
        predictor = np.asarray(self.results_.predict(frame, which="linear"))
        if np.isnan(predictor).any():
            first = int(np.isnan(predictor).argmax())
            names = ", ".join(frame.columns[frame.iloc[first].isna()])
            raise DataError(f"Input X contains NaN: row {rows[first]} has no value of {names}.")
        return np.bincount(rows, shares * predictor).astype(np.float64)


def relative_weights(sample_weight: Any, count: int) -> FloatArray | None:
    """Scale weights so that those which are not zero average 1."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise DataError(f"sample_weight must have the shape ({count},), not {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise DataError("sample_weight cannot be negative, and nor can all the weights be zero.")
    return np.asarray(weights / weights[weights > 0].mean())
