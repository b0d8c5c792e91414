"""How the time of a default fit grows when one size of the problem is made ten times as large."""

import sys

import numpy as np
import pandas as pd
from scipy import signal

from benchmarks.suites import GU_WAHBA, generator, null
from benchmarks.timing import best, duration, hardware, show
from grshrink import GRShrink


def series(rows):
    """Three cycles in AR(0.7) noise."""
    t, shocks = np.arange(rows), generator("series", 0).normal(size=rows)
    y = np.sin(6 * np.pi * t / rows) + signal.lfilter([1], [1, -0.7], shocks)
    return "y ~ s(t)", pd.DataFrame({"t": t, "y": y})


def by_levels(levels):
    """A shifted sine for each level, on 400 rows of its own."""
    rng, g = generator("by", 0), np.arange(400 * levels) % levels
    x = rng.uniform(size=len(g))
    y = np.sin(6 * x + g) + 0.5 * rng.normal(size=len(g))
    return "y ~ s(x, by=g)", pd.DataFrame({"x": x, "g": pd.Categorical(g), "y": y})


def factor_levels(levels):
    """A smooth beside a factor, with 20 rows a level."""
    rng, g = generator("factor", 0), np.arange(20 * levels) % levels
    x = rng.uniform(size=len(g))
    y = np.sin(6 * x) + rng.normal(size=levels)[g] + rng.normal(size=len(g))
    return "y ~ s(x) + g", pd.DataFrame({"x": x, "g": pd.Categorical(g), "y": y})


def smooths(count):
    """Gu and Wahba's three curves and a null term, over and over, on 10,000 rows."""
    rng = generator("smooths", 0)
    frame = pd.DataFrame(rng.uniform(size=(10_000, count))).add_prefix("x")
    mean = sum([*GU_WAHBA, null][j % 4](frame[x]) for j, x in enumerate(frame))
    formula = "y ~ " + " + ".join(f"s({x})" for x in frame)
    return formula, frame.assign(y=mean + 2 * rng.normal(size=len(frame)))


#: The smaller size, and the target for the ratio of times.
SIZES = {series: (10_000, 12), by_levels: (5, 15), factor_levels: (100, 12), smooths: (4, 40)}


def row(problem):
    def time(size):
        formula, data = problem(size)
        return best(lambda: GRShrink.from_formula(formula, data).fit())

    (size, target), name = SIZES[problem], problem.__name__.replace("_", " ")
    small, large = time(size), time(10 * size)
    sizes = f"{size:,} to {10 * size:,}"
    return name, sizes, duration(small), duration(large), f"{large / small:.1f}", target


if __name__ == "__main__":
    print(hardware())
    chosen = (each for each in SIZES if each.__name__ in sys.argv or len(sys.argv) == 1)
    show(["what grows", "size", "small", "large", "ratio", "target"], map(row, chosen))
