"""From a frame and a formula to a frozen, picklable design and its rows."""

from .design import Design
from .frames import is_dask
from .new_data import NewRows
from .preparation import prepare, prepare_arrays
from .rows import Rows, Table
from .terms import Term

__all__ = ["Design", "NewRows", "Rows", "Table", "Term", "is_dask", "prepare", "prepare_arrays"]
