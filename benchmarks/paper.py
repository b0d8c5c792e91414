"""Denison & George (2012) again: print Tables 1 to 3 and draw Figures 1 to 9 in docs/paper/."""

from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import paper_figures
from benchmarks.paper_study import METHODS, PUBLISHED, simulate
from benchmarks.timing import show
from grshrink import cross_validate, datasets

FIGURES = Path(__file__).parents[1] / "docs" / "paper"
PUBLISHED_BOSTON = [22.83, 22.62, 22.60, 22.57, 22.58, 22.58]
SPLITS = 20


def simulation_row(basis, p, sigma, replicates):
    """Our mean SSE beside the paper's, and their gaps in combined standard errors."""
    means, errors = PUBLISHED[basis][p, sigma]
    ours = simulate(basis, p, sigma, METHODS, replicates)
    gaps = (ours.mean() - means) / np.hypot(ours.sem(), errors)
    cells = [f"{a:.3f} ({b:.3f})" for a, b in zip(ours.mean(), means, strict=True)]
    return [*cells, f"{gaps[gaps.abs().idxmax()]:+.1f}"], gaps.abs()


def simulation_table(basis, progress):
    """Table 1 or 2. A row that disagrees with the paper's is repeated on more data sets."""
    rows, agreeing = [], []
    for p, sigma in PUBLISHED[basis]:
        cells, gaps = simulation_row(basis, p, sigma, 100)
        rows.append([p, sigma, *cells])
        agreeing.extend(gaps <= 3)
        if gaps.max() > 3:
            rows.append(["1,000 sets", "", *simulation_row(basis, p, sigma, 1000)[0]])
        progress.update()
    within = f"{sum(agreeing)} of {len(agreeing)} cells are within 3 standard errors."
    return ["p", "σ", *METHODS, "Largest gap"], rows, within


def boston_table(progress):
    """Table 3 for one split into folds, then its mean over many, as the paper's is unknown."""
    boston, splits = datasets.load_boston(race_column=True), []
    for seed in range(SPLITS):
        splits.append(cross_validate("medv ~ .", boston, METHODS, folds=10, seed=seed))
    progress.update()
    means = pd.DataFrame([split.loc["mean"] for split in splits])
    gaps = means.sub(means["LSE"], axis=0)
    rows = {
        **dict(splits[0].iterrows()),
        "paper's mean": PUBLISHED_BOSTON,
        "paper's gap to LSE": np.subtract(PUBLISHED_BOSTON, PUBLISHED_BOSTON[-1]),
        f"our gap to LSE, mean of {SPLITS} splits": gaps.mean(),
        "its standard deviation over splits": gaps.std(),
    }
    cells = [[name, *(f"{value:.2f}" for value in row)] for name, row in rows.items()]
    spread = (
        f"Over the splits LSE ranges from {means['LSE'].min():.2f} to {means['LSE'].max():.2f}."
    )
    return ["Fold", *METHODS], cells, spread


def main():
    FIGURES.mkdir(exist_ok=True)
    steps = sum(map(len, PUBLISHED.values())) + 1 + len(paper_figures.ALL)
    with tqdm(total=steps, desc="Tables and figures") as bar:
        sections = {
            "Table 1: cubic splines": simulation_table("cubic", bar),
            "Table 2: thin-plate splines": simulation_table("thin_plate", bar),
            "Table 3: Boston": boston_table(bar),
        }
        for number, draw in enumerate(paper_figures.ALL, start=1):
            paper_figures.render(draw).savefig(FIGURES / f"figure-{number}.png")
            bar.update()
    for title, (header, rows, remark) in sections.items():
        print(f"## {title}")
        show(header, rows)
        print(f"\n{remark}\n")
    print(f"## Mixing over bases\n\n{paper_figures.describe_mixture()}\n")
    print("The figures are in docs/paper/.")


if __name__ == "__main__":
    main()
