"""A Dask DataFrame gives the in-memory fit, however it is partitioned and wherever it runs."""

import os

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from grshrink import DataError, GRShrink, priors

N = 600
FORMULA = "y ~ s(x, k=10) + cubic(t, k=4) + center(z) + g"


def make_frame():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"x": np.sort(rng.random(N)), "z": rng.normal(size=N)})
    frame["t"] = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 99, N), unit="D")
    frame["g"] = np.where(np.arange(N) > 580, "a rare one", rng.choice(["b", "c"], N))
    frame["w"] = rng.integers(0, 4, N)
    frame["y"] = np.sin(6 * frame.x) + frame.z + (frame.g == "b") + rng.normal(0, 0.3, N)
    frame.loc[:9, "x"] = np.nan
    return frame


FRAME = make_frame()


def split(cuts, frame=FRAME):
    parts = [frame[a:b] for a, b in zip([0, *cuts], [*cuts, len(frame)], strict=True)]
    return dd.from_map(lambda at: parts[at], range(len(parts)), meta=frame[:0])


def assert_same_fit(data, formula, prior, tolerance):
    results = GRShrink.from_formula(formula, data, weights="w").fit(prior)
    expected = GRShrink.from_formula(formula, FRAME, weights="w").fit(prior, ar1=None)
    assert (results.nobs, results.record.dropped) == (expected.nobs, expected.record.dropped)
    assert list(results.params.index) == list(expected.params.index)
    found, wanted = (each.get_prediction(FRAME) for each in (results, expected))
    assert_allclose(found.predicted_mean, wanted.predicted_mean, rtol=0, atol=tolerance)
    assert_allclose(found.se_mean, wanted.se_mean, rtol=0, atol=tolerance)
    return results


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("cuts", [[], [0, 0, 5, 300, 300, 301, 580, N], [*range(50, N, 50)]])
def test_the_fit_does_not_depend_on_the_partitions(in_process, cuts):
    assert_same_fit(split(cuts), FORMULA, "bgr1", 1e-8)


@pytest.mark.parametrize("prior", priors.NAMED)
def test_every_prior_fits_from_partitions(in_process, prior):
    # A sampler's chains part ways at the first rounding error, leaving Monte Carlo error.
    tolerance = {"dp": 0.02, "adaptive": 1e-6, "ridge": 1e-6}.get(prior, 1e-8)
    assert_same_fit(split([200]), "y ~ cubic(x, k=5) + z", prior, tolerance)


@pytest.mark.parametrize("terms", ["mix(x, knots=5)", "s(x, by=g)", "thin_plate(x, z) + random(g)"])
def test_every_kind_of_term_is_learnt_from_partitions(in_process, terms):
    assert "Intercept" in str(assert_same_fit(split([200]), f"y ~ {terms}", None, 1e-6).summary())


def test_predictions_stay_lazy(in_process):
    results = GRShrink.from_formula(FORMULA, FRAME, offset="w").fit("bgr1")
    read = []
    data = dd.from_map(lambda at: read.append(at) or FRAME[at : at + 300], [0, 300], meta=FRAME[:0])
    predicted, residuals = results.predict(data), results.residuals(data)
    assert isinstance(predicted, dd.Series) and not read
    pd.testing.assert_series_equal(predicted.compute(), results.predict(FRAME))
    pd.testing.assert_series_equal(residuals.compute(), results.residuals(FRAME))
    assert_allclose(results.predict(data, offset=data.w + 1).compute(), predicted.compute() + 1)


def test_what_needs_rows_in_memory_is_refused_and_bad_rows_are_named(in_process):
    data = split([300])
    with pytest.raises(DataError, match="Dask"):
        _ = GRShrink.from_formula("y ~ x", data).fit().fittedvalues
    with pytest.raises(DataError, match="column's name"):
        GRShrink.from_formula("y ~ x", data, weights=np.ones(N))
    with pytest.raises(DataError, match="no rows"):
        GRShrink.from_formula("y ~ x", data, subset=data.x > 2)
    with pytest.raises(DataError, match="z is infinite in row 400"):
        GRShrink.from_formula(
            "y ~ z", split([300], FRAME.assign(z=FRAME.z.mask(FRAME.index == 400, np.inf)))
        )


def test_a_cluster_gives_the_same_fit_though_a_worker_is_killed_midway(tmp_path):
    frame, armed, cuts = FRAME, tmp_path / "armed", [0, 5, 5, 200, 400, 580, N]

    def read(at):
        if at == 4 and armed.exists():
            armed.unlink()
            os._exit(1)
        return frame[cuts[at] : cuts[at + 1]]

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        data = dd.from_map(read, range(len(cuts) - 1), meta=frame[:0])
        assert_same_fit(data, "y ~ s(x) + z + g", None, 1e-6)
        armed.touch()
        results = assert_same_fit(data, FORMULA, "bgr1", 1e-8)
        assert not armed.exists()
        assert_allclose(results.predict(data).compute(), results.predict(FRAME))
