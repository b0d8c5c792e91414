"""Example data. data/README.md, shipped beside the files, gives sources, terms and columns."""

from pathlib import Path

import pandas as pd

_PACKAGE = Path(__file__).parent
# A wheel carries the folder inside the package; a checkout keeps it at the top level.
FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
_NIST_HEADER_LINES = 60


def load_boston(*, race_column: bool = False) -> pd.DataFrame:
    """Load house values (`medv`) in 506 Boston tracts, from Harrison & Rubinfeld (1978).

    Parameters
    ----------
    race_column
        Keep `black`, which is derived from the share of Black residents. It is there only to
        reproduce Table 3 of Denison & George (2012).

    Examples
    --------
    >>> load_boston().shape
    (506, 13)
    """
    frame = pd.read_csv(FOLDER / "boston.csv")
    return frame if race_column else frame.drop(columns="black")


def load_mcycle() -> pd.DataFrame:
    """Load head acceleration (`accel`) by `times` in a simulated crash, from Silverman (1985)."""
    return pd.read_csv(FOLDER / "mcycle.csv")


def load_wage() -> pd.DataFrame:
    """Load `wage`, `age`, `education` and more for 3,000 men, from James et al. (2013)."""
    return pd.read_csv(FOLDER / "wage.csv")


def load_flchain() -> pd.DataFrame:
    """Load survival and a blood assay for 7,874 people over 49, from Dispenzieri et al. (2012)."""
    return pd.read_csv(FOLDER / "flchain.csv")


def load_tecator() -> pd.DataFrame:
    """Load the spectra (`x_001` to `x_100`), `water`, `fat` and `protein` of 215 meat samples.

    A publication that uses them should name Tecator and its Infratec Food and Feed Analyzer.
    """
    return pd.read_csv(FOLDER / "tecator.csv")


def load_longley() -> pd.DataFrame:
    """Load NIST's copy of Longley's collinear data: `y` and `x1` to `x6`."""
    return _load_nist("Longley")


def load_filip() -> pd.DataFrame:
    """Load NIST's Filip data, `y` and `x`, to which a polynomial of degree ten is fitted."""
    return _load_nist("Filip")


def _load_nist(name: str) -> pd.DataFrame:
    lines = (FOLDER / "nist" / f"{name}.dat").read_text().splitlines()
    columns = lines[_NIST_HEADER_LINES - 1].split()[1:]
    rows = [line.split() for line in lines[_NIST_HEADER_LINES:] if line.strip()]
    return pd.DataFrame(rows, columns=columns).astype(float)
