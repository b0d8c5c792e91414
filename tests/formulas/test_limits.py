"""Large models fit, and those past a limit are refused."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from .inputs import assert_same_fit, fit


def test_a_thousand_terms_can_be_joined_with_plus():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 1201))).add_prefix("v")
    results = fit("v0 ~ " + " + ".join(wide.columns[1:]), wide, "bgr1")
    assert_same_fit(results, fit("v0 ~ .", wide, "bgr1"))


REFUSALS = """
import resource
import numpy as np, pandas as pd
from grshrink import GRShrink, GRShrinkError
n = 100_000
row = np.arange(n)
data = pd.DataFrame({"y": row % 7, "x": np.sqrt(row), "a": row % 5000, "b": row % 4999})
data["name"] = "id" + pd.Series(row).astype(str)
wide = pd.DataFrame(np.ones((3, 400))).add_prefix("v")
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 2**29,) * 2)
for terms in TERMS:
    try:
        GRShrink.from_formula(*(("v0 ~ .**3", wide) if "." in terms else ("y ~ " + terms, data)))
    except GRShrinkError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_a_model_that_is_too_large_is_refused_by_name_under_a_memory_cap():
    named = {
        "C(name)": "C(name)",
        "random(a, slopes=C(b))": "C(b)",
        "C(x)": "C(x)",
        "s(x, k=10**7)": "s(x, k=10 ** 7)",
        "bs(x, df=10**7)": "bs(x, df=10 ** 7)",
        "C(a):C(b)": "C(a):C(b)",
        "C(a, Sum)": "C(a, Sum)",
        "s(x, by=C(a))": "s(x, by=C(a))",
        "bs(x, df=3000)": "bs(x, df=3000)",
        "C(a):x + C(b):x + C(a + b):x": "C(a + b)",
        ".**3": "products",
    }
    script = REFUSALS.replace("TERMS", repr(list(named)))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name, message in zip(named.values(), done.stdout.splitlines(), strict=True):
        assert name in message and "limit" in message
