import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from grshrink import GRShrink, priors
from grshrink.fitting import reweighting
from grshrink.fitting.reweighting import Reweighting, reweight
from grshrink.priors.normal.evidence import Regression


class Restless(Reweighting):
    def after(self, posterior):
        return self


@pytest.fixture(scope="module")
def problem(survey):
    return GRShrink.from_formula("y ~ s(x) + s(u) + z", survey).fit("ridge").posterior.problem


def test_reweighted_rows_are_a_weighted_regression_of_the_new_response(survey):
    problem = GRShrink.from_formula("y ~ x + z", survey).fit("ols").posterior.problem

    def logs(table):
        return np.column_stack([np.log(table.response), 1 + table.numbers[0]])

    working = problem.working.reweighted(logs, 2.0, 50)
    found, _ = reweight(priors.LeastSquares(), problem, Reweighting(working))
    exog = sm.add_constant(survey[["x", "z"]])
    expected = sm.WLS(np.log(survey.y), exog, weights=1 + survey.x).fit()
    assert_allclose(found.design.report(found.mean), expected.params)
    assert found.sigma**2 == pytest.approx(expected.scale)
    assert working.plain is problem.working


def test_a_warm_start_at_the_mode_takes_no_step(problem, monkeypatch):
    earlier, solves, given = priors.Ridge().posterior(problem), [], Regression.given
    monkeypatch.setattr(Regression, "given", lambda *args: solves.append(1) or given(*args))
    later = priors.Ridge().posterior(Reweighting(problem.working).posed(problem, earlier))
    assert len(solves) == 1
    assert_allclose(later.mean, earlier.mean)


def test_rounds_that_never_settle_say_so(problem, monkeypatch):
    monkeypatch.setattr(reweighting, "MAX_ROUNDS", 2)
    found, _ = reweight(priors.Ridge(), problem, Restless(problem.working))
    assert "not settled" in found.notes["Convergence"]
