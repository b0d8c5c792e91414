"""The numbers that shape the default smooths, each with its reason.

They say where knots go, how a basis grows and what its prior expects. A saved model holds the
knots and coefficients that came of them, so changing one changes new fits only. The priors'
numbers were chosen on the suites in ``benchmarks/``. Lengths are shares of the variable's axis.
"""

# Axes.

#: A gap is far when it is this many times as long as the clumps of values that such gaps leave, and
#: those have the second number of values, on average. Nearer gaps do no harm, and smaller clumps
#: are mostly one value, rounded in different ways.
FAR_GAP, CLUMP_VALUES = 4.0, 8
#: What is left of a far gap, in clumps: enough for its two sides to go their own ways.
CLOSED_GAP = 0.5
#: A surface is laid out on the warped axis if that stretches some values this many times as much as
#: others. On milder skew, real tables gained as often as they lost.
SKEWED = 15.0

# Curves, s(x).

#: The intervals that a fit starts with, few for speed, and the second number from `MANY_VALUES`
#: distinct values on, when a further pass over the rows would cost more than the wider basis.
FIRST_INTERVALS, MANY_VALUES = (16, 24), 1000
#: Growth stops here, as a fit's time goes as the cube of its columns. The second is the number
#: of quantiles kept for placing finer knots: four to each of those intervals.
MAX_INTERVALS, KEPT_QUANTILES = 1000, 4097
#: How far the knots move from even spacing on the warped axis towards the data's quantiles.
#: Quantiles alone leave a tail without knots, and even spacing wastes them in gaps.
QUANTILE_SHARE = 0.5
#: The warp is judged on this many quantiles, few enough that only clear skew moves it. It is an
#: average over a grid of this many centres and widths.
WARP_SAMPLE, WARP_CENTRES, WARP_WIDTHS = 32, 9, 7
#: Its widths run from this share of the range, at which it is straight, down to the
#: interquartile range over the second number, at which it is a logarithm for nearly all rows; or to
#: the span of the tightest quarter of the values if that is less, as it is over many decades.
WIDEST_WARP, NARROWEST_WARP = 3, 20
#: The profile of log variance along the knots: its standard deviation, large enough for a jump
#: beside a flat stretch; its correlation length; and the most cosines that it is made of.
PROFILE_SD, PROFILE_LENGTH, PROFILE_WAVES = 6.0, 0.3, 24
#: Curvature is larger where the warp is steep. Its prior sd goes as these powers of the slope,
#: for independent bends and for the smoother shapes.
BEND_POWER, SHAPE_POWER = 0.75, 1.7
#: The rival shapes' prior log odds against independent bends. Gentle curves are the commonest, and
#: a fast cycle must be plain to see, as there are many bands and noise mimics each.
DRIFT_ODDS, WAVE_ODDS, BAND_ODDS = 0.7, -2.5, -8.0
#: Waves of this speed are for a signal too faint to make a basis grow, and have these log odds.
FAINT_SPEED, FAINT_ODDS = 2, -3.0
#: A drifting curvature has at least this many cosines, or one to every so many knots. The rest
#: would add almost no variance.
DRIFT_COSINES, KNOTS_PER_COSINE = 12, 4
#: The waves' correlation length; the period of their expansion, and the bands', which is over 1 so
#: that the two ends are unrelated; and the frequencies that carry the waves' variance.
WAVE_LENGTH, WAVE_PERIOD, WAVE_FREQUENCIES = 0.1, 1.4, 10
#: The first band's cycles over the range, which the waves barely reach; each next band's over the
#: last, which makes few enough to be quick; and the knots that any cycle needs to be resolved.
FIRST_BAND, BAND_RATIO, CYCLE_KNOTS = 5.0, 1.4, 5
#: The slow frequencies that go with each band, since a cycle often rides on a gentle curve.
SLOW_FREQUENCIES = 4
#: The height of a band's second harmonic. Without it, intervals miss a cycle that is no sine.
OVERTONE = 0.2

# A cycle in a curve of time.

#: Its most harmonics, and the intervals that a period of any but the first needs: five fit a year
#: of months.
CYCLE_HARMONICS, HARMONIC_KNOTS = 5, 2.3
#: A harmonic's height goes as this power of its period, give or take half the second number.
FADING, FADING_SD = 2.0, 1.5
#: Heights and phases drift as a random walk does, expanded in at most this many cosines.
CYCLE_COSINES = 12
#: The drift over the range as a share of the height, and the sd of the log of its square: wide,
#: since seasons keep time and sunspots do not.
CYCLE_DRIFT, CYCLE_DRIFT_SD = 0.2, 2.5
#: A curve with a cycle has this many intervals or more, for the harmonics' sake. Its bends stay
#: as few until they need to grow, however many knots the cycle takes.
TREND_INTERVALS = 64
#: The intervals that each plain overtone adds to a period.
OVERTONE_KNOTS = 3

# Periodic curves, s(x, period=).

#: The intervals that a fit starts with, one to each hour of a day, and the most, five doublings on.
FIRST_PERIODIC_INTERVALS, MAX_PERIODIC_INTERVALS = 24, 768
#: Phases count as distinct on a dial of this many ticks, so rounding in x makes no new ones.
PHASE_TICKS = 5 * MAX_PERIODIC_INTERVALS
#: The harmonics that make up the profile of log variance and the smoother shape; the profile's
#: scale; and that shape's prior log odds, since most seasons are a few harmonics.
HARMONICS, PERIODIC_PROFILE_SCALE, HARMONIC_ODDS = 8, 2.5, 1.5

# Surfaces, s(x, z) and thin_plate(x, z).

#: The splines along each axis of a tensor, at first and at most, which makes about as many
#: columns as the largest curve has; and the quantiles kept for placing finer knots.
FIRST_SIDE, MAX_SIDE, KEPT_SIDE_QUANTILES = 10, 34, 257
#: An axis with far gaps starts with this many, as the gaps take some and no scan looks for detail.
FIRST_SIDE_WITH_GAPS = 16
#: What refining multiplies an axis by: both for the interaction, or one for a variable's own
#: curve. Either way the columns about double.
BOTH_SIDES_GROWTH, ONE_SIDE_GROWTH = 1.5, 2
#: A map's sites at first and at most, and the factor that gets there in three passes.
FIRST_SITES, MAX_SITES, SITES_GROWTH = 60, 960, 2.5
#: Beyond the thin plate's law, the log variance of a surface's fastest waves drops by twice the
#: first number, give or take the second: real surfaces are mostly smoother than that law.
DROP_DEPTH, DROP_SD = 3.5, 8
#: How soon that drop sets in as the frequency rises, for a tensor and for a map.
TENSOR_PACE, MAP_PACE = 0.25, 0.1
#: Added to the order of a margin's wave to give its frequency, which is then never zero.
ORDER_OFFSET = 0.5

# Beyond the data. These act when a model predicts, so they reach saved models too. They were
# chosen on the tuning series of ``benchmarks/forecasts.py``, other series, the tails of real tables
# and simulated curves; none is critical. Here d is the distance from the data, over their range.

#: The candidate forecasts are the line and the mean of the curve's last stretch, of these lengths
#: over d: one follows a recent turn, and one sees through a cycle.
WINDOWS = 0.2, 1.0, 4.0
#: Each candidate's squared miss is counted this many more times in choosing the weights. Trials
#: overlap and are few, so they say little about how the candidates' misses offset each other.
CAUTION = 2.0
#: A candidate's own posterior variance counts as a miss, up to this multiple of the miss. The limit
#: lets a candidate that never misses win outright, so that a line stays a line.
MOST_UNCERTAINTY = 10.0
#: The share of the candidates' disagreement that is added to the variance. It stands for the
#: chance that the end of the curve is unlike its past.
DISAGREEMENT = 0.5
#: Trials start from this many origins, spaced geometrically over this many d, so that recent ones
#: count most; a window is read at this many points.
ORIGINS, HISTORY, WINDOW_POINTS = 24, 30.0, 16
#: The longest d that leaves room for trials. Further out the weights stay as they are there, and
#: the miss grows in proportion to d.
LONGEST_TRIAL = 0.6
#: Forecasts are made at distances that double up to this one, by which every window is the whole
#: range and the forecast is straight.
FARTHEST = 32.0
#: A curve is read in at least the first number of steps, or three to a knot, and a surface in the
#: second along each axis. A surface's candidates are tried on `SLICES` of its curves.
CURVE_STEPS, SURFACE_STEPS, STEPS_PER_KNOT, SLICES = 128, 48, 3, 8
