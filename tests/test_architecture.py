import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

#: The modules of grshrink in the order that data flows. None imports from a later stage.
STAGES = [
    "binning blas covariance datasets decomposition kummer report",
    "reduction cache",
    "coding",
    "posterior problem",
    "canonical",
    "priors",
    "risk record intervals prediction effects mixing",
    "inference",
    "results summary contrasts persistence",
    "model",
    "comparison plots r sklearn",
]
STAGE = {name: at for at, names in enumerate(STAGES) for name in names.split()}


def imports(path, package, nodes=ast.walk):
    for node in nodes(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("bases/grshrink_bases", {"pandas", "patsy", "grshrink_formulas", "grshrink"}),
        ("formulas/grshrink_formulas", {"grshrink"}),
    ],
)
def test_the_lower_packages_know_nothing_of_the_higher(folder, forbidden):
    paths = list((ROOT / folder).rglob("*.py"))
    used = {name.split(".")[0] for path in paths for name in imports(path, Path(folder).name)}
    assert "numpy" in used
    assert not used & forbidden


def test_imports_follow_the_flow_of_data():
    backwards = []
    for path in set((ROOT / "grshrink").rglob("*.py")) - {ROOT / "grshrink" / "__init__.py"}:
        parts = path.relative_to(ROOT).with_suffix("").parts
        for name in imports(path, ".".join(parts[:-1]), lambda tree: tree.body):
            package, _, rest = name.partition(".")
            if package == "grshrink" and STAGE[rest.split(".")[0]] > STAGE[parts[1]]:
                backwards.append((path.name, name))
    assert backwards == []


def test_a_small_fit_and_its_summary_load_nothing_heavy():
    script = """
import sys, grshrink
data = grshrink.datasets.load_mcycle()
str(grshrink.GRShrink.from_formula("accel ~ s(times)", data).fit().summary())
heavy = "numba statsmodels scipy.stats scipy.optimize matplotlib sklearn rpy2 dask".split()
print([name for name in heavy if name in sys.modules])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr
