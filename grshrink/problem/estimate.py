"""What a prior returns: first on its working columns, then on the design's raw ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray, Mask
from grshrink_formulas import Design

from ..algebra.covariance import Covariance


class Smoother(NamedTuple):
    """The shrinkage held fixed, which makes the fit linear in y and gives it its edf."""

    hat: FloatArray  #: (q, j) with coefficients = hat @ hat.T @ X.T @ y
    edf: FloatArray  #: (q,) the diagonal of hat @ hat.T @ X.T @ X
    eigenvalues: FloatArray  #: (k,) of the canonical components
    vectors: FloatArray  #: (q, k)
    scores: FloatArray  #: (k,) σ t
    shrinkage: FloatArray  #: (k,) the paper's w: each component's edf
    shrinkage_sd: FloatArray  #: (k,)


class Components(NamedTuple):
    """One entry per canonical component, those of the unshrunk columns first."""

    eigenvalue: FloatArray
    t: FloatArray
    edf: FloatArray
    sd: FloatArray
    term: IntArray  #: position of the term that the component mostly loads on
    shrunk: Mask


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """What is known of some coefficients, and of σ."""

    mean: FloatArray
    covariance: Covariance  #: in the response's units, given σ
    sigma: float
    #: Degrees of freedom of the estimate of σ, for t intervals; infinite if σ is known.
    sigma_dof: float = np.inf
    log_evidence: float | None = None
    #: A prior's own outputs, which become attributes of the results, and lines of the summary.
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)
    #: (chains, draws, coefficients), from a sampler. Intervals then come from these.
    draws: FloatArray | None = None
    #: Other sampled quantities, each (chains, draws). With `draws`, "sigma" must be one.
    traces: Mapping[str, FloatArray] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Estimate(Distribution):
    """A posterior for the coefficients of a problem's shrunk working columns.

    `log_evidence` is the log density of the problem's `dof` residual contrasts.
    """

    smoother: Smoother
    #: (q,) prior variances over σ², where the prior has fitted a Gaussian one.
    variances: FloatArray | None = None
    #: Where the prior's search ended, for `Problem.start`.
    start: tuple[FloatArray, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Solution(Distribution):
    """A posterior for the coefficients of all of a design's raw columns."""

    design: Design
    term_edf: FloatArray
    components: Components
    column_means: FloatArray  #: (p,) over the rows, with the user's weights
