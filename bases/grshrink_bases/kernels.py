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


class _Runs:
    """Writes vector operations on runs of four numbers, for an intrinsic with these `arguments`.

    numba would not find them: it vectorises only loops, and longer ones.
    """

    _RUN, _LANE = ir.VectorType(ir.DoubleType(), 4), ir.IntType(32)

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.arguments = signature.args, arguments

    def _address(self, array: int, at: Any) -> Any:
        kind = self.context.make_array(self.types[array])
        data = kind(self.context, self.builder, self.arguments[array]).data
        return self.builder.bitcast(self.builder.gep(data, [at]), self._RUN.as_pointer())

    def load(self, array: int, at: Any) -> Any:
        """Read from the flat position `at` of the argument numbered `array`."""
        return self.builder.load(self._address(array, at), align=8)

    def store(self, array: int, at: Any, run: Any) -> None:
        self.builder.store(run, self._address(array, at), align=8)

    def spread(self, run: Any, which: int) -> Any:
        return self.builder.shuffle_vector(run, run, ir.VectorType(self._LANE, 4)([which] * 4))

    def filled(self, number: Any) -> Any:
        empty = self._RUN(ir.Undefined)
        return self.spread(self.builder.insert_element(empty, number, self._LANE(0)), 0)

    def times_plus(self, left: Any, right: Any, added: Any) -> Any:
        product = self.builder.fmul(left, right, flags=["contract"])
        return self.builder.fadd(added, product, flags=["contract"])


def _outer_update(
    _: Any, total: Any, at: Any, stride: Any, weight: Any, left: Any, i: Any, right: Any, j: Any
) -> Any:
    """Add `weight` times the outer product of two runs into a 4 × 4 patch of `total`.

    `at`, `i` and `j` are flat positions in `total`, `left` and `right`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        runs, row = _Runs(context, builder, signature, arguments), arguments[1]
        factors = builder.fmul(runs.filled(arguments[3]), runs.load(4, arguments[5]))
        terms = runs.load(6, arguments[7])
        for which in range(4):
            updated = runs.times_plus(runs.spread(factors, which), terms, runs.load(0, row))
            runs.store(0, row, updated)
            row = builder.add(row, arguments[2])

    index = types.intp
    return types.void(total, index, index, types.float64, left, index, right, index), generate


def _horner(_: Any, values: Any, i: Any, table: Any, j: Any, x: Any) -> Any:
    """Evaluate four cubics at `x`, from the flat position `j` of `table` to `i` of `values`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        runs, at = _Runs(context, builder, signature, arguments), arguments[3]
        total, *lower = (runs.load(2, builder.add(at, at.type(4 * p))) for p in (3, 2, 1, 0))
        for coefficients in lower:
            total = runs.times_plus(total, runs.filled(arguments[4]), coefficients)
        runs.store(0, arguments[1], total)

    return types.void(values, types.intp, table, types.intp, types.float64), generate


_add_outer: Any = intrinsic(_outer_update)
_put_cubics: Any = intrinsic(_horner)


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
    the bisection little to do. `table` is (intervals, power, cubic). The arrays are C-ordered.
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
        _put_cubics(values, 4 * row, table, 16 * np.intp(low), along)


@kernel
def banded_product(
    start: IntArray, values: FloatArray, coefficients: FloatArray, product: FloatArray
) -> None:
    """Add banded rows times `coefficients` (width + 3, k) into `product` (n, k)."""
    for band in range(start.shape[0]):
        if product.shape[1] == 1:  # a loop over one column would take most of the time
            for row in range(start.shape[1]):
                at, total = np.uint64(start[band, row]), 0.0
                for j in range(4):
                    total += values[band, row, j] * coefficients[at + np.uint64(j), 0]
                product[row, 0] += total
            continue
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
