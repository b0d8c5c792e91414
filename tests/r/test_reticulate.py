"""Fits made in a real R, through reticulate, beside R's own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

#: The largest gap to R's answer. For smooths it is in standard deviations of R's linear predictor.
ALLOWED = {"exact": 1e-6, "mixed": 1e-3, "smooth": 0.15}


@pytest.fixture(scope="module")
def reported(r, tmp_path_factory):
    if sys.version_info >= (3, 12) and r("packageVersion('reticulate') <= '1.28'")[0]:
        pytest.skip("This reticulate is too old to start this Python.")
    script = Path(__file__).with_name("formulas.R")
    run = subprocess.run(
        [r("file.path(R.home('bin'), 'Rscript')")[0], script],
        capture_output=True,
        text=True,
        cwd=tmp_path_factory.mktemp("r"),
        env=os.environ | {"RETICULATE_PYTHON": sys.executable},
    )
    assert run.returncode == 0, run.stderr
    return [line.split("\t") for line in run.stdout.splitlines()]


def test_formulas_and_methods_agree_with_rs(reported):
    gaps = {label: float(gap) / ALLOWED[kind] for kind, label, gap in reported if kind in ALLOWED}
    assert len(gaps) > 60
    assert {label: gap for label, gap in gaps.items() if not gap < 1} == {}


def test_a_model_that_we_lack_is_named(reported):
    messages = [message for kind, _, message in reported if kind == "refused"]
    assert len(messages) == 4
    assert [each for each in messages if "grshrink does not have" not in each] == []
