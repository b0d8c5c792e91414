"""From a frame and a formula to a frozen, picklable design and its rows.

The folders, lowest first: `frames`, `expressions`, `parsing`, `terms`, `design` and `learning`.
"""

from .design.frozen import Design
from .design.new_data import NewRows
from .frames.columns import as_series
from .frames.containers import Data, is_dask
from .frames.rows import Rows, Table, cores
from .preparation import prepare, prepare_arrays
from .terms.term import Term

__all__ = ["Data", "Design", "NewRows", "Rows", "Table", "Term", "as_series", "cores"]
__all__ += ["is_dask", "prepare", "prepare_arrays"]
