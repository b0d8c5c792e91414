"""Some rows of some design columns, held densely or as short runs of non-zeros."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

#: Length of a run: the number of cubic B-splines that are non-zero at a point.
RUN = 4

#: Share of a column's length below which what a projection leaves of it is rounding error.
NEGLIGIBLE = 1e-11

#: Rows from which a compiled loop repays the time taken to load it.
COMPILED_ROWS = 2000

#: Columns from which it is quicker to pick out each row's coefficients than to read them all.
_WIDE = 256
_OFFSETS = np.arange(RUN)


class Banded(NamedTuple):
    """Sparse rows. Each is a sum of runs of four adjacent entries, one run per band.

    Runs may overlap, and may pass the last column by up to three zeros.
    """

    start: NDArray[np.int32]  #: (bands, n): the first column of each run
    values: FloatArray  #: (bands, n, 4)
    width: int


class Patch(NamedTuple):
    """The product ``left @ right``, to be added to some rows and columns of a block."""

    rows: IntArray
    columns: slice
    left: Banded
    right: FloatArray


class Patched(NamedTuple):
    """A block in which some rows are dense but of low rank, as those beyond the data are."""

    base: "Block"
    patches: Sequence[Patch]


Block: TypeAlias = FloatArray | Banded | Patched


def shape(block: Block) -> tuple[int, int]:
    """Count the rows and columns of `block`."""
    if isinstance(block, Patched):
        return shape(block.base)
    if isinstance(block, Banded):
        return block.start.shape[1], block.width
    return block.shape[0], block.shape[1]


def dense(block: Block) -> FloatArray:
    """Write `block` out as an (n, width) array."""
    if isinstance(block, Patched):
        whole = np.array(dense(block.base))
        for patch in block.patches:
            whole[patch.rows, patch.columns] += multiply(patch.left, patch.right)
        return whole
    if not isinstance(block, Banded):
        return block
    rows, padded = block.start.shape[1], block.width + RUN - 1
    cells = (block.start + np.arange(rows) * padded)[..., None] + _OFFSETS
    total = np.bincount(cells.ravel(), block.values.ravel(), rows * padded)
    return total.astype(np.float64, copy=False).reshape(rows, padded)[:, : block.width]


def dense_all(blocks: Iterable[Block]) -> FloatArray:
    """Write `blocks` out side by side."""
    return np.concatenate([dense(block) for block in blocks], axis=1)


def multiply(block: Block, coefficients: FloatArray) -> FloatArray:
    """Compute ``dense(block) @ coefficients`` for a vector or a matrix."""
    return multiply_all([block], coefficients)


def multiply_all(blocks: Sequence[Block], coefficients: FloatArray) -> FloatArray:
    """Multiply `blocks`, set side by side, by `coefficients`."""
    rows, first = shape(blocks[0])[0], 0
    total = np.zeros((rows, *coefficients.shape[1:]))
    for block in blocks:
        own = coefficients[first : (first := first + shape(block)[1])]
        if isinstance(block, Patched):
            total += multiply(block.base, own)
            for chosen, columns, left, right in block.patches:
                some = np.ascontiguousarray(own[columns])  # so that layout changes no last digit
                few = len(chosen) < len(right)
                total[chosen] += (
                    multiply(left, right) @ some if few else multiply(left, right @ some)
                )
        elif isinstance(block, Banded) and rows < COMPILED_ROWS and own.ndim == 1:
            picked = own.take(block.start[..., None] + _OFFSETS, mode="clip")
            total += np.einsum("bnr,bnr->n", picked, block.values)
        elif isinstance(block, Banded) and block.width > max(rows, _WIDE):
            for start, values in zip(block.start, block.values, strict=True):
                for offset in (each for each in range(RUN) if values[:, each].any()):
                    picked = own.take(start + offset, axis=0, mode="clip")
                    total += (picked.T * values[:, offset]).T
        elif isinstance(block, Banded) and rows >= COMPILED_ROWS:
            from .kernels import banded_product

            padded = np.zeros((block.width + RUN - 1, own.size // block.width))
            padded[: block.width] = own.reshape(block.width, -1)
            banded_product(block.start, block.values, padded, total.reshape(rows, -1))
        else:
            total += np.dot(dense(block), own)
    return total


def column_sums(blocks: Sequence[Block], weights: FloatArray) -> FloatArray:
    """Compute ``weights @ dense_all(blocks)``."""

    def of(block: Block) -> FloatArray:
        if not isinstance(block, Banded):
            return weights @ dense(block)
        cells, values = block.start[..., None] + _OFFSETS, block.values * weights[:, None]
        return np.bincount(cells.ravel(), values.ravel(), block.width)[: block.width] * 1.0

    return np.concatenate([of(block) for block in blocks])


def squared_products(blocks: Sequence[Block], root: FloatArray) -> FloatArray:
    """Sum the squares along each row of ``multiply_all(blocks, root)``.

    Many sparse rows are put through ``root @ root.T``, which is quicker and loses half the digits.
    """
    rows, width = shape(blocks[0])[0], len(root)
    bands = sum(len(b.start) if isinstance(b, Banded) else shape(b)[1] / RUN + 1 for b in blocks)
    if rows < COMPILED_ROWS or root.shape[1] < 8 * bands or width**2 > 100 * rows * bands:
        products = multiply_all(blocks, root)
        return np.asarray(np.einsum("ij,ij->i", products, products))
    from .kernels import banded_quadratic

    runs, total = [as_banded(block) for block in blocks], np.zeros(rows)
    firsts = np.cumsum([0, *(each.width for each in runs)], dtype=np.int32)
    start = np.concatenate([each.start + at for each, at in zip(runs, firsts, strict=False)])
    padded = np.pad(root, ((0, RUN - 1), (0, 0)))
    banded_quadratic(
        start, np.concatenate([each.values for each in runs]), padded @ padded.T, total
    )
    return total


def scale_rows(block: Block, factors: FloatArray) -> Block:
    """Multiply each row by its entry of `factors` (n,)."""
    if isinstance(block, Banded):
        return block._replace(values=block.values * factors[:, None])
    return dense(block) * factors[:, None]


def add(blocks: Sequence[Block]) -> Block:
    """Sum blocks of one shape."""
    banded = [block for block in blocks if isinstance(block, Banded)]
    if len(banded) < len(blocks):
        return sum(map(dense, blocks[1:]), dense(blocks[0]))
    start = np.concatenate([block.start for block in banded])
    return Banded(start, np.concatenate([block.values for block in banded]), banded[0].width)


def as_banded(block: Block) -> Banded:
    """Cut dense rows into runs."""
    if isinstance(block, Banded):
        return block
    block, (rows, width) = dense(block), shape(block)
    bands = -(-width // RUN)
    values = np.zeros((bands, rows, RUN))
    for band in range(bands):
        run = block[:, band * RUN : (band + 1) * RUN]
        values[band, :, : run.shape[1]] = run
    start = np.repeat(np.arange(0, width, RUN, dtype=np.int32), rows).reshape(bands, rows)
    return Banded(start, values, width)


def split_by(block: Block, codes: IntArray, n_levels: int) -> Banded:
    """Make one copy of the columns per level, zero outside that level's rows.

    The copies are in level order. A row whose code is -1 is zero throughout.
    """
    start, values, width = as_banded(block)
    if len(codes) and codes.min() < 0:
        values = values * (codes >= 0)[:, None]
        codes = np.maximum(codes, 0)
    return Banded(start + codes.astype(np.int32) * np.int32(width), values, width * n_levels)


def indicators(codes: IntArray, n_levels: int) -> Banded:
    """Make one 0/1 column per level."""
    return split_by(np.ones((len(codes), 1)), codes, n_levels)


def row_products(left: Banded, right: Banded) -> Banded:
    """Multiply every column of `left` by every column of `right`, whose index runs fastest.

    No run of `left` may pass its last column.
    """
    first = (left.start[:, None] + np.arange(RUN, dtype=np.int32)[:, None]) * np.int32(right.width)
    start = first[:, :, None] + right.start
    values = np.multiply(left.values.swapaxes(1, 2)[:, :, None, :, None], right.values, order="C")
    size = RUN * len(left.start) * len(right.start), left.start.shape[1]
    return Banded(start.reshape(size), values.reshape(*size, RUN), left.width * right.width)
