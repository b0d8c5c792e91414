"""What a Dirichlet process fit reports beside its coefficients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray

from .partitions import representative, spaced, tie_probabilities

MOST_TIES = 200  # coefficients in the table of ties
CANDIDATES = 400  # draws among which the representative grouping is sought


def grouping_tables(
    labels: IntArray, mean: FloatArray, names: list[str], members: Mapping[str, IntArray]
) -> dict[str, pd.DataFrame]:
    """Tabulate the ties and a representative grouping.

    Parameters
    ----------
    labels : (draws, p) the sampled partitions
    mean : (p,) the coefficients' posterior mean
    members : the columns of each process
    """
    columns = np.concatenate([np.empty(0, np.intp), *members.values()])
    shown = columns[np.sort(np.argsort(-np.abs(mean[columns]), kind="stable")[:MOST_TIES])]
    ties = tie_probabilities(labels[:, shown])
    candidates = labels[spaced(len(labels), CANDIDATES)]
    chosen = candidates[representative(candidates[:, shown], ties)]
    index = np.array(names, dtype=object)
    clusters = {
        "process": np.repeat(list(members), [len(each) for each in members.values()]),
        "cluster": pd.factorize(chosen[columns])[0],
        "mean": mean[columns],
    }
    return {
        "ties": pd.DataFrame(ties, index=index[shown], columns=index[shown]),
        "clusters": pd.DataFrame(clusters, index=index[columns]),
    }


def process_tables(traces: Mapping[str, Mapping[str, FloatArray]]) -> dict[str, pd.DataFrame]:
    """Tabulate the posteriors of each process's "clusters", "precision" and "tau"."""
    quantiles, counts = [], []
    for process, quantities in traces.items():
        for name, trace in quantities.items():
            points = np.quantile(trace, [0.5, 0.025, 0.975], method="inverted_cdf")
            quantiles.append((process, name, *points))
        values, frequencies = np.unique(quantities["clusters"], return_counts=True)
        shares = frequencies / frequencies.sum()
        counts += [(process, int(k), share) for k, share in zip(values, shares, strict=True)]
    return {
        "processes": pd.DataFrame(
            quantiles, columns=["process", "quantity", "median", "lower", "upper"]
        ),
        "cluster_counts": pd.DataFrame(counts, columns=["process", "clusters", "probability"]),
    }
