"""The convergence diagnostics against ArviZ, and the driver's stopping rules."""

import os
import signal
import threading
import time
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from grshrink import ConvergenceWarning
from grshrink.priors.sampling import chains
from grshrink.priors.sampling.chains import Sampling, similar_columns
from grshrink.priors.sampling.diagnostics import diagnose
from grshrink_bases.errors import PriorError

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    import arviz


def autoregression(rho, seed, centre=0.0, start=0.0):
    rng, last = np.random.default_rng(seed), [start]

    def advance(count, thin):
        path = lfilter([1], [1, -rho], rng.normal(size=count * thin), zi=[rho * last[0]])[0]
        last[0] = path[-1]
        return {"x": centre + path[thin - 1 :: thin]}

    return advance


def run(samplers, **options):
    return Sampling(**options).run(samplers, lambda draws: draws, width=1)


@given(
    st.sampled_from([-0.3, 0, 0.5, 0.9]),
    st.integers(400, 701),
    st.sampled_from([np.asarray, np.exp, np.round, np.signbit]),
    st.integers(0, 2**16),
)
def test_the_diagnostics_match_arviz(rho, length, transform, seed):
    paths = [autoregression(rho, [seed, i])(length, 1)["x"] for i in range(4)]
    draws = transform(np.array(paths) * [[1], [1], [1], [1.5]] + 0.1).astype(float)
    rhat, ess = diagnose(draws[None])
    assert_allclose(rhat, arviz.rhat(draws), rtol=1e-10)
    assert_allclose(ess, arviz.ess(draws), rtol=1e-10)


def test_a_constant_has_converged_unless_the_chains_disagree_about_it():
    rhat, ess = diagnose(np.array([np.ones((4, 50)), np.arange(4.0)[:, None] * np.ones(50)]))
    assert (rhat[0], ess[0]) == (1, 200)
    assert rhat[1] > 100
    assert ess[1] < 10


def test_slow_chains_run_longer_and_forget_their_start():
    quick = run([autoregression(0, i) for i in range(4)])
    slow = run([autoregression(0.97, i, start=1e4) for i in range(4)])
    assert quick.converged and slow.converged
    assert slow.sweeps > 10 * quick.sweeps
    assert slow.draws["x"].shape[1] <= 1000
    assert arviz.ess(slow.draws["x"]) > 400
    assert arviz.rhat(slow.draws["x"]) < 1.01
    assert np.abs(slow.draws["x"]).max() < 30


def test_the_kept_draws_are_evenly_spaced_over_the_last_four_fifths():
    done = [0]

    def counter(count, thin):
        done[0] += count * thin
        return {"x": np.arange(done[0], done[0] - count * thin, -thin)[::-1]}

    with pytest.warns(ConvergenceWarning):
        kept = run([counter], max_sweeps=9000).draws["x"][0]
    assert set(np.diff(kept)) == {8}
    assert (kept[0], kept[-1]) == pytest.approx((1800, 9000), abs=16)


def test_chains_that_disagree_stop_at_the_cap_and_say_so():
    with pytest.warns(ConvergenceWarning, match="raise the prior's max_sweeps"):
        result = run([autoregression(0, i, centre=i) for i in range(4)], max_sweeps=2000)
    assert 2000 - 4 < result.sweeps <= 2000
    assert result.notes["Converged"].startswith("NO")


def test_threads_and_slices_do_not_change_the_draws(monkeypatch):
    one = run([autoregression(0.8, i) for i in range(4)], threads=1)
    monkeypatch.setattr(chains, "SLICE_SECONDS", 0.002)
    four = run([autoregression(0.8, i) for i in range(4)], threads=4)
    assert_array_equal(one.draws["x"], four.draws["x"])


def dawdler(seconds):
    def advance(count, thin):
        time.sleep(count * thin * seconds)
        return {"x": np.zeros(count)}

    return advance


def test_ctrl_c_stops_every_chain_promptly():
    before, start = threading.active_count(), time.perf_counter()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        run([dawdler(0.03)] * 4, threads=2)  # thirty seconds' work
    timer.join()
    signal.signal(signal.SIGINT, handler)
    assert time.perf_counter() - start < 5
    assert threading.active_count() <= before


def test_similar_columns_are_the_most_correlated_in_either_sign():
    columns = np.random.default_rng(0).normal(size=(300, 50))
    columns[299] = -columns[3]
    nearest = similar_columns(columns, 1)
    assert (nearest[3], nearest[299]) == (299, 3)


@pytest.mark.parametrize(
    "option",
    [{"chains": 0}, {"chains": None}, {"min_ess": 1.5}, {"max_sweeps": 3}, {"threads": -1}],
)
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(PriorError, match=next(iter(option))):
        Sampling(**option)


def test_stuck_chains_are_given_up_long_before_the_default_cap():
    with pytest.warns(ConvergenceWarning):
        outcome = run([autoregression(0, i, centre=9 * i) for i in range(4)])
    assert 5000 <= outcome.sweeps < 7500
