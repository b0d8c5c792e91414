"""Compiled loops over rows. Imported on first use, because numba is slow to load."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .blocks import FloatArray, IntArray
from .jit import kernel


def _vector_update(_: Any, target: Any, at: Any, factor: Any, source: Any, start: Any) -> Any:
    """``target.flat[at:at + 4] += factor * source.flat[start:start + 4]`` as one vector operation.

    numba vectorises loops only, and a loop of four is too short for that.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        run = ir.VectorType(ir.DoubleType(), 4)

        def address(array: int, offset: int) -> Any:
            held = context.make_array(signature.args[array])(context, builder, arguments[array])
            return builder.bitcast(builder.gep(held.data, [arguments[offset]]), run.as_pointer())

        factors = ir.Constant(run, ir.Undefined)
        for lane in range(4):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        total = address(0, 1)
        term = builder.fmul(factors, builder.load(address(3, 4), align=8), flags=["contract"])
        updated = builder.fadd(builder.load(total, align=8), term, flags=["contract"])
        builder.store(updated, total, align=8)

    return types.void(target, types.intp, types.float64, source, types.intp), generate


_add_run: Any = intrinsic(_vector_update)


@kernel
def piecewise_cubic(
    x: FloatArray,
    breaks: FloatArray,
    guide: IntArray,
    table: FloatArray,
    start: IntArray,
    values: FloatArray,
) -> None:
    """Find each x's interval, and evaluate that interval's four cubics into `values` (n, 4).

    `guide` holds the interval at each point of an even grid over the breaks, which leaves
    the bisection little to do. `table` is (intervals, power, cubic).
    """
    cells = len(guide) - 1
    per_unit = cells / (breaks[-1] - breaks[0])
    for row in range(len(x)):
        cell = np.uint64(min(max(int((x[row] - breaks[0]) * per_unit), 0), cells - 1))
        low, high = np.uint64(guide[cell]), np.uint64(guide[cell + np.uint64(1)])
        while low < high:
            middle = (low + high + np.uint64(1)) >> np.uint64(1)
            if x[row] >= breaks[middle]:
                low = middle
            else:
                high = middle - np.uint64(1)
        along = (x[row] - breaks[low]) / (breaks[low + np.uint64(1)] - breaks[low])
        start[row] = low
        for cubic in range(4):
            values[row, cubic] = 0.0
        power = 1.0
        for degree in range(4):
            _add_run(values, 4 * row, power, table, 16 * np.intp(low) + 4 * degree)
            power *= along


@kernel
def banded_product(
    start: IntArray, values: FloatArray, coefficients: FloatArray, product: FloatArray
) -> None:
    """Add banded rows times `coefficients` (width + 3, k) into `product` (n, k)."""
    for band in range(start.shape[0]):
        for row in range(start.shape[1]):
            at = np.uint64(start[band, row])
            for column in range(product.shape[1]):
                product[row, column] += (
                    values[band, row, 0] * coefficients[at, column]
                    + values[band, row, 1] * coefficients[at + np.uint64(1), column]
                    + values[band, row, 2] * coefficients[at + np.uint64(2), column]
                    + values[band, row, 3] * coefficients[at + np.uint64(3), column]
                )


@kernel
def banded_cross_product(
    left_start: IntArray,
    left: FloatArray,
    right_start: IntArray,
    right: FloatArray,
    weights: FloatArray,
    total: FloatArray,
    corner: int,
) -> None:
    """Add left' diag(weights) right into `total`, from its flat position `corner`.

    `right` and `total` are C-ordered, the latter with three spare rows and columns for the runs that overhang.
    """
    stride, rows = total.shape[1], left.shape[1]
    for one in range(left.shape[0]):
        for other in range(right.shape[0]):
            for row in range(rows):
                at = corner + left_start[one, row] * stride + right_start[other, row]
                weight = weights[row]
                for offset in range(4):
                    factor = left[one, row, offset] * weight
                    _add_run(total, at + offset * stride, factor, right, 4 * (other * rows + row))
