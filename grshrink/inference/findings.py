"""What the tests and diagnostics of a fit found."""

from collections.abc import Mapping
from dataclasses import dataclass

from grshrink_bases.blocks import FloatArray

from .sample import Sample


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The tests and diagnostics of a fit, which are computed when first asked for."""

    #: Per term: an F-like statistic for no effect, its degrees of freedom, and the p-value.
    term_statistic: FloatArray
    term_dof: FloatArray
    term_pvalue: FloatArray
    #: Per reported coefficient: the estimate with its term left unshrunk, its standard error and
    #: p-value. NaN where there is no such estimate.
    unshrunk: FloatArray
    unshrunk_bse: FloatArray
    pvalues: FloatArray
    #: The degrees of freedom of each of those t tests. Files of format 1 lack this and `sample`.
    unshrunk_dof: FloatArray | None = None
    sample: Sample | None = None
    #: A row for each level of each smooth with a factor ``by``: the term's position, the level's,
    #: its edf, and the three numbers of its test.
    by_level: FloatArray | None = None
    #: Names of the terms whose columns are collinear.
    aliased: tuple[str, ...]
    #: Statistics of the residuals, by the label that the summary gives them.
    diagnostics: Mapping[str, float]
