import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

PACKAGES = [ROOT / "grshrink", *ROOT.glob("*/grshrink_*")]

#: The parts of grshrink, lowest first. None imports from a later line, or from its own.
LAYERS = [
    "algebra datasets kummer progress",
    "families",
    "reduction",
    "problem",
    "canonical",
    "priors",
    "fitting",
    "inference",
    "results",
    "saving plots",
    "fitted",
    "model",
    "validation sklearn r",
]
LAYER = {name: at for at, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts): path
    for package in PACKAGES
    for path in package.rglob("*.py")
}


def imports(module):
    """Name everything that a module imports, late and typing imports included."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def defining(name):
    """Find the module of ours that holds `name`, if one does."""
    parent = name.rpartition(".")[0]
    candidates = name, f"{name}.__init__", parent, f"{parent}.__init__"
    return next((each for each in candidates if each in MODULES), None)


GRAPH = {module: set(filter(None, map(defining, imports(module)))) for module in MODULES}


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("grshrink_bases", {"pandas", "patsy", "grshrink_formulas", "grshrink"}),
        ("grshrink_formulas", {"grshrink"}),
    ],
)
def test_the_lower_packages_know_nothing_of_the_higher(package, forbidden):
    modules = [module for module in MODULES if module.startswith(package)]
    used = {name.split(".")[0] for module in modules for name in imports(module)}
    assert "numpy" in used
    assert not used & forbidden


def test_imports_follow_the_layers():
    pairs = {
        (module.split(".")[1], used.split(".")[1])
        for module, targets in GRAPH.items()
        for used in targets
        if module.startswith("grshrink.") and used.startswith("grshrink.")
        if module != "grshrink.__init__"
    }
    assert ("priors", "problem") in pairs
    assert [(a, b) for a, b in pairs if a != b and LAYER[b] >= LAYER[a]] == []


def test_no_module_imports_itself_by_way_of_others():
    assert set(TopologicalSorter(GRAPH).static_order()) == set(MODULES)


def test_no_constant_is_set_twice():
    for path in MODULES.values():
        body = ast.parse(path.read_text(encoding="utf-8")).body
        targets = [each for line in body if isinstance(line, ast.Assign) for each in line.targets]
        names = [n.id for each in targets for n in ast.walk(each) if isinstance(n, ast.Name)]
        assert len(names) == len(set(names)), path


@pytest.mark.parametrize("folder", ["grshrink", "formulas/grshrink_formulas"])
def test_few_modules_stand_loose(folder):
    assert 0 < len(list((ROOT / folder).glob("*.py"))) <= 8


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
