"""The programs that we are measured against; each maps a case and a draw to predictions."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.suites import Case, Draw
from grshrink.r.session import call as r

__all__ = ["elastic_net", "mgcv", "mgcv_40", "mgcv_adaptive", "r", "ridge"]

GAM = """
fit <- mgcv::gam(as.formula(formula), data = train, method = "REML")
as.vector(predict(fit, test))
"""


def mgcv(case: Case, draw: Draw, options: str = ""):
    """mgcv's ``gam`` by REML, with `options` inside each ``s()``."""
    return r(GAM, formula=case.formula(options), train=draw.train, test=draw.test)


def large_basis(draw: Draw) -> int:
    return min(40, len(draw.train) // 3)


def mgcv_40(case: Case, draw: Draw):
    return mgcv(case, draw, f", k={large_basis(draw)}")


def mgcv_adaptive(case: Case, draw: Draw):
    return mgcv(case, draw, f", k={large_basis(draw)}, bs='ad'")


def scikit_learn(estimator, case: Case, draw: Draw):
    """A scikit-learn regressor on the case's standardised plain columns."""
    columns = list(case.plain)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = make_pipeline(StandardScaler(), estimator)
        model.fit(draw.train[columns].to_numpy(), draw.train.y.to_numpy())
    return model.predict(draw.test[columns].to_numpy())


def elastic_net(case: Case, draw: Draw):
    return scikit_learn(ElasticNetCV(l1_ratio=[0.1, 0.5, 0.9, 1], cv=5), case, draw)


def ridge(case: Case, draw: Draw):
    return scikit_learn(RidgeCV(alphas=[10 ** (j / 4) for j in range(-24, 21)]), case, draw)
