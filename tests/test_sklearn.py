import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from grshrink import GRShrink, datasets
from grshrink.sklearn import GRShrinkRegressor


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_regressor_passes_scikit_learns_checks():
    outcomes = check_estimator(GRShrinkRegressor(), on_fail=None)
    assert len(outcomes) > 40
    assert [each for each in outcomes if each["status"] == "failed"] == []


def test_a_formula_sees_a_frames_factors_and_gives_the_models_own_numbers():
    data = datasets.load_wage()[:500]
    X = data[["age", "education"]]
    regressor = GRShrinkRegressor("s(age) + education").fit(X, data.wage)
    expected = GRShrink.from_formula("wage ~ s(age) + education", data).fit().get_prediction(X)
    mean, std = regressor.predict(X, return_std=True)
    np.testing.assert_allclose([mean, std], [expected.predicted_mean, expected.se_obs])


def test_a_search_over_a_pipeline_prefers_the_curve():
    data = datasets.load_mcycle()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), GRShrinkRegressor()),
        {"grshrinkregressor__formula": [None, "s(x0)"], "grshrinkregressor__prior": ["ridge"]},
        cv=KFold(3, shuffle=True, random_state=0),
    ).fit(data[["times"]], data.accel)
    assert search.best_params_["grshrinkregressor__formula"] == "s(x0)"
    assert search.best_score_ > 0.7
