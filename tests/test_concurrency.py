"""Fits in threads and in other processes agree, and leave nothing behind."""

import multiprocessing
import random
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from operator import methodcaller

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from grshrink import GRShrink

PRIORS = ["adaptive", "bgr1", "ridge", "bma", "dp"]


def make_model(count=200, formula="y ~ s(x, k=6) + z + g"):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.random(count), "z": rng.random(count)})
    frame["g"] = rng.choice(list("abc"), count)
    frame["y"] = np.sin(5 * frame.x) + frame.z + rng.normal(0, 0.3, count)
    return GRShrink.from_formula(formula, frame)


def global_state():
    return (
        random.getstate(),
        repr(np.random.get_state()),  # noqa: NPY002
        list(warnings.filters),
        np.geterr(),
        [(pool["filepath"], pool["num_threads"]) for pool in threadpool_info()],
        threading.active_count(),
    )


def test_threads_share_a_model_and_leave_no_global_state():
    expected = [make_model().fit(prior) for prior in PRIORS]
    summaries = [str(each.summary()) for each in expected]
    shared = make_model()

    def work(at):
        model = shared if at % 3 else make_model()
        results = model.fit(PRIORS[at % len(PRIORS)])
        return results.fittedvalues, str(results.summary())

    with threadpool_limits(2):
        before = global_state()
        with ThreadPoolExecutor(6) as pool:
            found = list(pool.map(work, range(2 * len(PRIORS))))
        assert global_state() == before
    for (fitted, summary), alone, text in zip(found, expected * 2, summaries * 2, strict=True):
        assert_array_equal(fitted, alone.fittedvalues)
        assert summary == text


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_worker_process_fits_as_its_parent_does_after_the_parent_used_threads(method):
    expected = make_model(70_000, "y ~ s(x) + s(z) + g").fit()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        fitting = pool.submit(methodcaller("fit"), make_model(70_000, "y ~ s(x) + s(z) + g"))
        assert_array_equal(fitting.result(timeout=120).params, expected.params)
