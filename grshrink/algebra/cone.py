"""A quadratic's minimum over the positive semidefinite matrices of a given pattern."""

import numpy as np

from grshrink_bases.blocks import FloatArray

_MAX_STEPS = 60
#: How far the answer may fall short, in units of the quadratic.
_GAP = 1e-12


def least_in_cone(
    start: FloatArray, gradient: FloatArray, hessian: FloatArray, directions: FloatArray
) -> FloatArray:
    """Minimise ``gradient @ x + x @ hessian @ x / 2`` while `start` + x · `directions` stays valid.

    `start` (q, q) is positive definite, and `directions` is (h, q, q), and has the
    identity as the sum of those that touch the diagonal. Where Newton's step would
    leave the cone, a primal-dual interior-point method closes in on the boundary.

    >>> least_in_cone(np.eye(1), np.array([3.0]), np.eye(1), np.ones((1, 1, 1))).round(6)
    array([-1.])
    """
    step = -solve_scaled(hessian, gradient)
    if _room(start, np.tensordot(step, directions, 1)) > 1:
        return step
    # From the boundary itself the path could only creep along it, so it begins well inside.
    flat = directions.reshape(len(directions), -1)
    inward = np.einsum("haa->h", directions) > 0
    x = inward * np.sqrt(max(float(-gradient @ step), _GAP) / hessian.diagonal())
    matrix = start + (x @ flat).reshape(start.shape)
    dual = np.linalg.inv(matrix) * float(x @ hessian @ x - gradient @ step)
    shrinking = 0.1
    try:
        for _ in range(_MAX_STEPS):
            inverse, gap = np.linalg.inv(matrix), np.vdot(matrix, dual)
            target = shrinking * gap / len(start) * inverse
            barrier = (inverse @ directions @ dual).reshape(flat.shape) @ flat.T
            step = solve_scaled(hessian + barrier, flat @ target.ravel() - gradient - hessian @ x)
            change = (step @ flat).reshape(start.shape)
            pull = inverse @ change @ dual
            dual_change = target - dual - (pull + pull.T) / 2
            length = min(0.995 * min(_room(matrix, change), _room(dual, dual_change)), 1)
            x, matrix = x + length * step, matrix + length * change
            dual, shrinking = dual + length * dual_change, min(max(1 - length, 0.005), 0.5)
            if gap < _GAP and length > 0.5:
                break
    except np.linalg.LinAlgError:  # the boundary is as near as rounding allows
        pass
    return np.asarray(x)


def solve_scaled(matrix: FloatArray, values: FloatArray) -> FloatArray:
    """Solve a positive definite system whose variables are of very different sizes."""
    scales = 1 / np.sqrt(np.abs(matrix.diagonal()))
    balanced = matrix * scales * scales[:, None] + 1e-14 * np.eye(len(matrix))
    return np.asarray((scales * np.linalg.solve(balanced, (scales * values.T).T).T).T)


def _room(matrix: FloatArray, change: FloatArray) -> float:
    """Give the multiple of `change` at which `matrix` stops being positive definite."""
    values, vectors = np.linalg.eigh(matrix)
    inverse = (vectors / np.sqrt(np.maximum(values, 1e-17 * np.abs(values).max()))).T
    return 1 / max(-float(np.linalg.eigvalsh(inverse @ change @ inverse.T)[0]), 1e-300)
