import io
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

from grshrink import GRShrink, cross_validate, datasets, priors, progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


Notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})


class Waiting(priors.Ridge):
    """Stands for a long fit: it waits until it has been drawn, or for as long as it is let."""

    patience = 20.0

    def posterior(self, problem):
        found, end = super().posterior(problem), time.monotonic() + self.patience
        while "columns" not in sys.stderr.getvalue() and time.monotonic() < end:
            time.sleep(0.005)
        return found


def model():
    return GRShrink.from_formula("accel ~ s(times)", datasets.load_mcycle())


@pytest.fixture
def soon(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_a_long_fit_says_what_it_is_doing(monkeypatch, soon, stream):
    monkeypatch.setattr(sys, "stderr", stream())
    model().fit(Waiting(), ar1=None)
    assert "Fitting, finding the components of" in sys.stderr.getvalue()


def test_a_fit_within_a_longer_task_shares_its_line(monkeypatch, soon):
    monkeypatch.setattr(sys, "stderr", Terminal())
    cross_validate("accel ~ s(times)", datasets.load_mcycle(), [Waiting()], folds=2, ar1=None)
    assert "Cross-validating, fold 1 of 2, Fitting" in sys.stderr.getvalue()


@pytest.mark.parametrize(("stream", "quiet"), [(io.StringIO, 0.01), (Terminal, 60.0)])
def test_a_log_and_a_short_fit_stay_silent(monkeypatch, stream, quiet):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setattr(Waiting, "patience", 0.1)
    monkeypatch.setattr(sys, "stderr", stream())
    model().fit(Waiting(), ar1=None)
    assert sys.stderr.getvalue() == ""


def test_ctrl_c_stops_a_fit_and_leaves_the_model_whole(monkeypatch, soon):
    monkeypatch.setattr(sys, "stderr", Terminal())
    expected, stopped = model().fit().params, model()
    threads = threading.enumerate()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np.linalg, "eigh", lambda *_: os.kill(os.getpid(), signal.SIGINT))
        stopped.fit()
    signal.signal(signal.SIGINT, handler)
    assert all(each in threads or "tqdm" in type(each).__module__ for each in threading.enumerate())
    assert stopped.fit().params.equals(expected)
