"""The summary's account of the fit as a whole."""

from ..coefficients import CoefficientResults
from ..ratios import ratio_table
from ..report import Section
from .cells import decimals, pvalue_cell, significant


def fit_statistics(results: CoefficientResults) -> list[tuple[str, str]]:
    record = results.record
    evidence = record.log_evidence
    return [
        ("Observations", str(record.nobs)),
        ("Incomplete rows dropped", str(record.dropped)),
        ("Effective df", decimals(results.edf, 2)),
        ("Residual df", decimals(results.df_resid, 2)),
        *(_of_gaussian(results) if results.family.linear else _of_family(results)),
        ("Log likelihood", decimals(results.llf, 2)),
        ("AIC", decimals(results.aic, 2)),
        *([] if evidence is None else [("Log evidence", decimals(evidence, 2))]),
    ]


def _of_gaussian(results: CoefficientResults) -> list[tuple[str, str]]:
    record = results.record
    share = "R-squared" if record.goodness.centred else "R-squared (uncentred)"
    return [
        ("Sigma (given)" if record.sigma_given else "Sigma", significant(record.sigma)),
        (share, decimals(results.rsquared, 3)),
        ("Adjusted R-squared", decimals(results.rsquared_adj, 3)),
    ]


def _of_family(results: CoefficientResults) -> list[tuple[str, str]]:
    parameters = results.family.parameters.items()
    return [
        ("Dispersion", significant(results.scale)),
        *((name.capitalize(), significant(value)) for name, value in parameters),
        ("Deviance", decimals(results.deviance, 2)),
        ("Null deviance", decimals(results.null_deviance, 2)),
        ("Deviance explained", decimals(results.rsquared, 3)),
    ]


def ratios_section(results: CoefficientResults, alpha: float) -> Section:
    rows = [
        (str(name), *map(significant, values), pvalue_cell(pvalue))
        for name, *values, pvalue in ratio_table(results, alpha).itertuples()
    ]
    header = ("", "ratio", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]", "p-value")
    return Section(f"{results.family.ratio} ratios".capitalize(), header, rows, "lrrrr")
