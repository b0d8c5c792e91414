"""From a frame and a formula to a frozen, picklable design and its rows.

The folders, lowest first: `frames`, `expressions`, `parsing`, `terms`, `design` and `learning`.
"""

from .design.frozen import Design
from .design.new_data import NewRows
from .frames.columns import as_series
from .frames.containers import Data, is_dask
from .frames.rows import Rows, Table
from .frames.threads import cores
from .learning.summaries import grid_step
from .preparation import beside, prepare, prepare_arrays
from .terms.term import Term

__all__ = ["Data", "Design", "NewRows", "Rows", "Table", "Term", "as_series", "cores"]
__all__ += ["beside", "grid_step", "is_dask", "prepare", "prepare_arrays"]
