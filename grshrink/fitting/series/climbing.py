"""The top of a log evidence in one parameter, when each trial is a fit."""

from collections.abc import Callable

import numpy as np

#: A climb stops when a parabola promises less than this gain, or after so many trials.
_ENOUGH, _MAX_TRIALS = 0.1, 20


def climb(
    function: Callable[[float], float],
    start: float,
    step: float,
    share: float,
    limits: tuple[float, float],
) -> tuple[float, float]:
    """Find the top within the `limits`, and its height, by parabolas through the best points.

    The function is nearly a parabola over a `step`. The first trial goes this `share` of one.

    >>> np.round(climb(lambda x: -100 * (x - 2) ** 2, 0.5, 0.3, 1.0, (0.0, 5.0)), 6) + 0
    array([2., 0.])
    """
    low, high = limits
    start, first = min(max(round(start, 4), low), high), share * step
    second = round(start + (first if start + first <= high else -first), 4)
    known = {x: function(x) for x in (start, second)}
    for _ in range(_MAX_TRIALS):
        points, best = sorted(known), max(known, key=known.__getitem__)
        near = points[max(min(points.index(best) - 1, len(points) - 3), 0) :][:3]
        offsets, heights = [x - best for x in near], [known[x] for x in near]
        bend, slope, _ = np.polyfit(offsets, heights, 2) if len(near) == 3 else (0.0, 0.0, 0.0)
        far = max(offsets, key=abs)
        move = float(-slope / (2 * bend)) if bend < 0 else -far
        if best in (points[0], points[-1]):  # the top is not yet between known points
            move = sorted([move, far, -1.5 * far])[1]
        trial = min(max(round(best + move, 4), low), high)
        gain = float(slope * (trial - best) + bend * (trial - best) ** 2)
        if trial in known or (len(near) == 3 and gain < _ENOUGH):
            # A parabola through far points is a poor guide, unless they are all nearly as high.
            if abs(far) < 0.52 * step or np.ptp(heights) < 1 or trial in limits:
                return trial, known[best] + max(gain, 0)
            trial = round(best + float(np.copysign(step / 3, far)), 4)
            if trial in known:
                break
        known[trial] = function(trial)
    return max(known.items(), key=lambda pair: pair[1])
