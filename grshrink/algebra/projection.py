"""The shortest vector that meets some linear inequalities."""

from functools import partial
from math import inf

import numpy as np
from scipy import linalg

from grshrink_bases.blocks import FloatArray, IntArray

#: A shortfall counts as rounding below this share of the first one, and a row as a combination of
#: others if they leave less than the second of its length.
_ROUNDING, _DEPENDENT = 1e-12, 1e-9

_insert = partial(linalg.qr_insert, which="col", check_finite=False)
_delete = partial(linalg.qr_delete, which="col", overwrite_qr=True, check_finite=False)


def shortest(rows: FloatArray, slack: FloatArray) -> tuple[FloatArray, IntArray]:
    """Minimise |u| subject to ``slack + rows @ u ≥ 0``, for `rows` (c, k) of unit length.

    Also give the rows that bind, which are independent. This is Goldfarb and Idnani's (1983) dual
    method: it meets the worst inequality, and lets go of any other whose multiplier reaches zero.

    >>> shortest(np.eye(2), np.array([-1.0, 3.0]))
    (array([1., 0.]), array([0]))
    """
    size = rows.shape[1]
    u: FloatArray = np.zeros(size)
    turn: FloatArray = np.eye(size, order="F")  # with `triangle`, the binding rows' QR factors
    triangle: FloatArray = np.empty((size, 0))
    binding, multipliers, unmet = list[int](), np.zeros(size + 1), np.ones(len(rows))
    tolerance = _ROUNDING * slack.min(initial=0)
    for _ in range(20 * len(rows)):
        gaps = (slack + rows @ u) * unmet
        if (gap := float(gaps[worst := int(gaps.argmin())])) >= tolerance:
            break
        row, own, unmet[worst] = rows[worst], 0.0, 0
        while True:
            turned, count, room, freed = row @ turn, len(binding), inf, 0
            falls, beyond = turned[:count], turned[count:]
            if count:
                falls = linalg.lapack.dtrtrs(triangle[:count], falls)[0]
                rates = falls / (multipliers[:count].clip(0) + 1e-200) * (falls > _ROUNDING)
                fastest = float(rates[freed := int(rates.argmax())])
                room = 1 / fastest if fastest > 0 else inf
            length = float(beyond @ beyond)
            needed = -gap / length if length > _DEPENDENT**2 else inf
            if (step := min(needed, room)) == inf:
                break  # only rounding error keeps it from being met
            if needed < inf:
                u, gap = u + turn[:, count:] @ (step * beyond), gap + step * length
            multipliers[:count] -= step * falls
            own += step
            if step == needed:
                turn, triangle = _insert(turn, triangle, row, count)
                multipliers[count] = own
                binding.append(worst)
                break
            unmet[binding.pop(freed)] = 1
            multipliers[freed:count] = multipliers[freed + 1 : count + 1]
            turn, triangle = _delete(turn, triangle, freed)
    return u, np.array(binding, dtype=np.intp)
