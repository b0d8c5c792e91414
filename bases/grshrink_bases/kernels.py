"""Compiled loops over rows. Imported on first use, because numba is slow to load."""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .jit import kernel

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]


def _outer_update(
    _: Any, total: Any, at: Any, stride: Any, weight: Any, left: Any, i: Any, right: Any, j: Any
) -> Any:
    """Add `weight` times the outer product of two runs into a 4 × 4 patch of `total`.

    `at`, `i` and `j` are flat positions in `total`, `left` and `right`. This takes four vector
    operations, which numba would not find: it vectorises only loops, and longer ones.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        run, lane = ir.VectorType(ir.DoubleType(), 4), ir.IntType(32)

        def address(array: int, offset: Any) -> Any:
            held = context.make_array(signature.args[array])(context, builder, arguments[array])
            return builder.bitcast(builder.gep(held.data, [offset]), run.as_pointer())

        def spread(vector: Any, which: int) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(lane, 4)([which] * 4))

        weights = spread(builder.insert_element(run(ir.Undefined), arguments[3], lane(0)), 0)
        factors = builder.fmul(weights, builder.load(address(4, arguments[5]), align=8))
        terms, row = builder.load(address(6, arguments[7]), align=8), arguments[1]
        for which in range(4):
            patch = address(0, row)
            term = builder.fmul(spread(factors, which), terms, flags=["contract"])
            updated = builder.fadd(builder.load(patch, align=8), term, flags=["contract"])
            builder.store(updated, patch, align=8)
            row = builder.add(row, arguments[2])

    index = types.intp
    return types.void(total, index, index, types.float64, left, index, right, index), generate


_add_outer: Any = intrinsic(_outer_update)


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
            value = table[low, 3, cubic] * along + table[low, 2, cubic]
            value = value * along + table[low, 1, cubic]
            values[row, cubic] = value * along + table[low, 0, cubic]


@kernel
def banded_product(
    start: IntArray, values: FloatArray, coefficients: FloatArray, product: FloatArray
) -> None:
    """Add banded rows times `coefficients` (width + 3, k) into `product` (n, k)."""
    for band in range(start.shape[0]):
        for row in range(start.shape[1]):
            a, b = values[band, row, 0], values[band, row, 1]
            c, d = values[band, row, 2], values[band, row, 3]
            if a == 0 and b == 0 and c == 0 and d == 0:  # most extrapolating bands are empty
                continue
            at = np.uint64(start[band, row])
            for column in range(product.shape[1]):
                product[row, column] += (
                    a * coefficients[at, column]
                    + b * coefficients[at + np.uint64(1), column]
                    + c * coefficients[at + np.uint64(2), column]
                    + d * coefficients[at + np.uint64(3), column]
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

    The arrays are C-ordered. `total` has three spare rows and columns for runs that overhang.
    """
    stride, rows = total.shape[1], left.shape[1]
    for one in range(left.shape[0]):
        for other in range(right.shape[0]):
            for row in range(rows):
                at = corner + left_start[one, row] * stride + right_start[other, row]
                i, j = 4 * (one * rows + row), 4 * (other * rows + row)
                _add_outer(total, at, stride, weights[row], left, i, right, j)


@kernel
def banded_quadratic(
    start: IntArray, values: FloatArray, matrix: FloatArray, total: FloatArray
) -> None:
    """Add x' `matrix` x into `total` for each banded row x. `matrix` has three spare columns."""
    for one in range(len(start)):
        for other in range(one + 1):
            factor = 1.0 if one == other else 2.0
            for row in range(len(total)):
                first, second, sum_ = np.uint64(start[one, row]), np.uint64(start[other, row]), 0.0
                for a in range(4):
                    line = 0.0
                    for b in range(4):
                        cell = matrix[first + np.uint64(a), second + np.uint64(b)]
                        line += cell * values[other, row, b]
                    sum_ += line * values[one, row, a]
                total[row] += factor * sum_
