"""Generated frames and formulas give finite results or one of our own errors, and nothing else."""

import numpy as np
import pandas as pd
from hypothesis import event, given
from hypothesis import strategies as st

from grshrink import GRShrink, GRShrinkError, load, priors
from grshrink_formulas import prepare

NUMBERS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "positive": lambda rng, n: rng.lognormal(0, 3, n),
    "grid": lambda rng, n: np.arange(n),
    "few": lambda rng, n: rng.integers(0, 3, n).astype(np.int8),
    "mostly zero": lambda rng, n: rng.random(n) * (rng.random(n) < 0.2),
    "far": lambda rng, n: 1.7e15 + 1e7 * rng.permutation(n),
    "tiny": lambda rng, n: 1e-30 * rng.normal(size=n),
    "outlier": lambda rng, n: np.where(np.arange(n) == 1, 1e9, rng.random(n)),
    "nearly tied": lambda rng, n: rng.integers(1, 4, n) * (1 + 2e-16 * rng.integers(0, 3, n)),
    "constant": lambda rng, n: np.full(n, 0.1),
    "flag": lambda rng, n: rng.random(n) < 0.5,
}
TIMES = {
    "date": lambda rng, n: pd.date_range("2020", periods=n, tz="Europe/London"),
    "duration": lambda rng, n: pd.to_timedelta(rng.random(n), unit="h"),
}
LABELS = {
    "text": lambda rng, n: rng.choice(["a", "b", "c"], n),
    "categorical": lambda rng, n: pd.Categorical(rng.choice([3, 1], n), [3, 2, 1]),
    "names": lambda rng, n: [f"id{each}" for each in range(n)],
    "one level": lambda rng, n: ["a"] * n,
    "mixed": lambda rng, n: rng.choice(np.array(["a", "b", 1], dtype=object), n),
    "flag": NUMBERS["flag"],
}
KINDS = NUMBERS | TIMES | LABELS
CHANGES = {
    "none": lambda column, rng: column,
    "holes": lambda column, rng: column.mask(rng.random(len(column)) < 0.15),
    "nullable": lambda column, rng: column.convert_dtypes(),
    "objects": lambda column, rng: column.astype(object),
}
TERMS = [
    *("x", "z", "g", "C(g, Sum)", "C(z)", "x:z", "x * g", "z:g", ".", "I(x**2)", "np.log(z)"),
    *("center(x)", "standardize(z)", "I(x > z)", "bs(x, df=4)", "offset(z)", "random(g)"),
    *("s(x)", "s(z, k=5)", "s(x, by=g)", "s(x, by=z)", "s(x, period=2)", "s(x, z)", "cubic(x)"),
    *("cubic(z, k=5, knots='even')", "cubic(x, k=4):g", "thin_plate(z)", "thin_plate(x, z)"),
    "mix(x, knots=5)",
]
#: The samplers take too long for this, and have their own tests.
PRIORS = [None, None, None, *(name for name in priors.NAMED if name != "dp")]


@st.composite
def frames(draw):
    count = draw(st.sampled_from([40, 40, 90, 12, 5, 3, 2, 1, 0]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    usual = {"y": [*NUMBERS], "x": [*NUMBERS, *TIMES], "z": [*NUMBERS], "g": [*LABELS]}
    columns = {}
    for name, kinds in usual.items():
        kind = draw(st.sampled_from(kinds * 8 + [*KINDS]))
        change = draw(st.sampled_from(["none"] * 3 + [*CHANGES]))
        columns[name] = CHANGES[change](pd.Series(KINDS[kind](rng, count)), rng)
    return pd.DataFrame(columns).set_axis(rng.integers(0, 50, count))


def weights_for(frame, kind):
    rng = np.random.default_rng(0)
    spread = {"zeros": rng.integers(0, 3, len(frame)), "wide": rng.lognormal(0, 4, len(frame))}
    return spread.get(kind)


def assert_sound(results, frame):
    assert np.isfinite([results.edf, results.scale, results.rsquared, results.aic]).all()
    assert np.isfinite(np.c_[results.params, results.bse, results.conf_int()]).all()
    assert np.isfinite(results.get_prediction().summary_frame().to_numpy()).all()
    assert len(results.resid) == results.nobs <= len(frame)
    assert results.edf <= results.nobs + 1e-6
    assert "nan" not in str(results.summary()).lower().split()


@given(
    frames(),
    st.lists(st.sampled_from(TERMS), min_size=1, max_size=3),
    st.sampled_from(["", "", "", " - 1"]),
    st.sampled_from(PRIORS),
    st.sampled_from([None, None, "zeros", "wide"]),
)
def test_a_generated_formula_fits_or_is_refused(tmp_path_factory, frame, terms, end, prior, kind):
    formula, weights = "y ~ " + " + ".join(terms) + end, weights_for(frame, kind)
    try:
        results = GRShrink.from_formula(formula, frame, weights=weights).fit(prior)
    except GRShrinkError as error:
        return event(type(error).__name__)
    event("fitted")
    assert_sound(results, frame)
    path = tmp_path_factory.getbasetemp() / "generated"
    results.save(path)
    if weights is None:
        frame = frame[frame.y.notna()]  # the other rows may have levels that the fit never saw
        predicted = load(path).predict(frame)
        np.testing.assert_array_equal(predicted, results.predict(frame))
        assert predicted.index.equals(frame.index) and predicted.count() == results.nobs
    return None


@given(
    frames(),
    st.sets(st.sampled_from(["x", "z", "g", "one"]), min_size=1),
    st.sampled_from(PRIORS),
    st.booleans(),
)
def test_generated_arrays_fit_or_are_refused(frame, names, prior, bare):
    exog = frame.assign(one=1)[sorted(names)]
    with np.errstate(invalid="ignore"):  # pandas's own, on a categorical of integers with holes
        exog = exog.to_numpy() if bare else exog
    try:
        results = GRShrink(frame.y, exog).fit(prior)
    except GRShrinkError as error:
        return event(type(error).__name__)
    assert_sound(results, frame)
    return None


@given(frames(), frames(), st.lists(st.sampled_from(TERMS), min_size=1, max_size=2))
def test_any_new_frame_is_read_or_refused(training, new, terms):
    try:
        design, _ = prepare("y ~ " + " + ".join(terms), training)
        read = design.new_rows(new)
    except GRShrinkError as error:
        return event(type(error).__name__)
    assert np.isfinite(read.rows.table.numbers).all()
    assert read.complete.sum() == read.rows.nobs and read.index.equals(new.index)
    return None


TOKENS = [
    *"xzgy012.+-*/:^|(),~`'[]=<%$",
    *("s(", "C(", "I(", "Q(", "cubic(", "random(", "center(", "offset(", "np.log(", "bs(", "**"),
    *("k=", "by=", "levels=", "period=", "x)", "g)", "s(x,", "C(g,", "None", "Sum", " ", " + "),
]


@given(st.lists(st.sampled_from(TOKENS), max_size=7))
def test_any_text_is_a_formula_or_is_refused(tokens):
    data = {"y": np.arange(9.0), "x": np.arange(9.0) ** 2, "z": np.arange(9), "g": list("abc") * 3}
    text = "".join(tokens)
    try:
        design, rows = prepare("y ~ " + text + ")" * (text.count("(") - text.count(")")), data)
    except GRShrinkError as error:
        return event(type(error).__name__)
    assert len(design.report(np.ones(design.width))) == len(design.parameter_names)
    assert np.isfinite(rows.table.numbers).all()
    return None
