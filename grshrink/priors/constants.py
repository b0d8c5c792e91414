"""Every number that steers the default prior, with its reason. docs/default-prior.md explains it.

Those that shape a smooth's own prior and knots are in `grshrink_bases.constants`. A *level* is the
log of a group's whole prior signal, |X β|² / σ².
"""

# The most probable variances

#: The prior sd of a level. Two sd reach from a negligible signal to one of 20,000 σ².
LEVEL_SD = 5.0
#: The prior mean of the level of a smooth's knots, as a curve is asked for where one is expected.
KNOTS_LEVEL = 2.0
#: The sd of a factor's level about the one that all factors share, since few levels say little.
FACTOR_SD = 2.0
#: The rows per smooth at which a profile of log variance gets half its freedom. With fewer rows a
#: free profile chases single ones.
PROFILE_ROWS = 125
#: A search starts with each group's signal at this share of the noise, row for row, and with this
#: share of a smooth's bends fitted. From a stiffer start it would miss a rough mode.
START_SIGNAL, START_BENDS = 0.1, 1 / 3
#: The gain in log posterior at which the search stops. Smaller ones do not move a curve visibly.
TOLERANCE = 5e-3
#: A fit that leaves less than this share of y'y is never a draft, whose σ would be mostly rounding.
DRAFT_NOISE = 1e-9

# Growing a basis

#: A design is wide if its smooths have more columns than this, and than one to the second number of
#: rows. A `by` whose levels have as many starts with half its knots.
WIDE_START, PASS_ROWS = 400, 100
#: The most times that one call refines its bases, which bounds its passes over the rows.
MAX_PASSES = 3
#: A curve is a candidate for more knots when some knot's edf passes this: it is barely shrunk.
LOOSE_KNOT = 0.75
#: A surface is refined when its knots' mean edf passes this, if it has this many rows a column.
CROWDED_SURFACE, SURFACE_ROWS = 0.5, 4
#: A candidate grows at least until the design is this wide, below which width costs little.
SMALL_WIDTH = 96
#: Beyond that it is doubled once, or twice, as its finest signal over σ² passes these marks.
STRAIN = (2.0, 100.0)
#: Growth must promise the rise in the square of the smooths' width, over this, in log evidence:
#: about 1 for a curve of 50 columns to double, and 100 for one of 500.
PRICE = 8000.0
#: A second doubling is expected to gain this share of what the first does.
SECOND_GAIN = 0.1
#: From this width on, a growth that did not gain as much is undone.
CHEAP_WIDTH = 300
#: Binned residuals' chi-square, beyond chance, over the evidence that finer knots then gain.
EXCESS_PER_GAIN = 6.0
#: The smooths together stop short of this width, where a step of the search takes seconds.
MAX_WIDTH = 4000
#: Residuals show missed detail when binned means are this many sd beyond chance, or when chance
#: matches their periodogram's peak once in this many fits. Both are rare on clean data.
SURPRISE, WAVE_ODDS = 5.0, 1000
#: The columns that cubic splines need for each such bin.
PER_BIN = 2
#: Uneven bins multiply a basis by at most this. Real detail then strains it, and it grows on.
BIN_GROWTH = 4
#: With fewer rows than this for each column, residuals are too damped to show detail.
SCAN_ROWS = 3

# Averaging over shapes

#: The prior mean of a rival shape's level. Smoother shapes need more signal for the same edf.
RIVAL_LEVEL = 4.0
#: The log Bayes factor for a curve's bends below which a wave is tried too. Independent bends pay
#: so much for a few faint cycles that they would be called flat; strong ones they fit better.
FAINT_BENDS = 0.5
#: A curve keeps half its bends at this Bayes factor for them, and the share's odds go as this
#: power of it. An average over levels never reaches zero, so a line would otherwise cost 1.6 edf.
GATE_MIDPOINT, GATE_POWER = 0.5, 6

# A variance for each plain column

#: The prior weight of a share of real effects goes as this power of it, which leans to dense
#: models, and this much more goes to all of them, so that ridge regression is always in play.
SHARE_POWER, RIDGE_WEIGHT = 0.7, 0.2
#: Collinear columns can trade places for ever. Each retry gives every column the next of these
#: multiples of the common variance, which steadies them.
FLOORS = (0.0, 0.1, 1.0, 10.0)

# The paper's estimator, and intervals

#: The eigenvalue below which a component keeps ridge's weight. The rows barely see it, so if it
#: escaped it could be huge between them.
FAINT = 0.01
#: Intervals allow that a shrunk coefficient may be this many squared standard errors larger,
#: which keeps their coverage above 90% at every size of effect.
CAUTION = 10.0
#: The chance of residuals so small below which the search's σ gives way to least squares'.
#: It is asked only of fits that leave less than the second share of y'y.
REFUTED, TINY_NOISE = 1e-6, 1e-4
#: Simultaneous bands multiply every prior variance by this, to allow for smoothing's bias.
LOOSENING = 30.0

# Controls for unshrunk terms

#: The log Bayes factor from which a column counts as predictable from the other terms.
PREDICTABLE = 1.0
#: Standard errors by which a control must move an end of a 95% interval to be worth adding.
MATERIAL = 0.5
#: A fit that nearly reproduces a column strays between the rows, and would carry predictions
#: with it. So it may have this many edf per √rows, and must leave this share of the variance.
CONTROL_EDF, CONTROL_LEAVES = 1.0, 0.001


# The model of the noise

#: Until the noise is known, the smooths may gain only this many columns. That is enough for most
#: curves, and spares growing a thousand to fit what then turns out to be noise.
PROVISIONAL_GROWTH = 200
#: Fewer residual degrees of freedom than this say too little of the noise to model it.
NOISE_DOF = 20
#: The chance that clean data are taken to have a changing variance; also wild rows; also errors
#: of another shape than the normal.
FALSE_ALARM = 0.003
#: The variance may go by the fitted mean only if the rows' own errors are under this share of it.
#: With more columns than rows, half of clean tables would otherwise seem to have a changing one.
ECHO = 0.25
#: Once the variance is known to change, a variable joins its model at this p-value.
ADMITTED = 0.05
#: The variance has at most this many variables beside the fitted mean: those that it most clearly
#: changes with. Collinear columns would otherwise all join.
VARIANCE_TERMS = 5
#: The B-splines for each variable of the variance, which is never known as finely as the mean.
#: Each interval has at least the second number of rows, or two that agree by chance would pass for
#: a quiet stretch.
VARIANCE_SPLINES, VARIANCE_ROWS = 14, 15
#: No row is taken to have less than this share of the mean variance: a run of equal responses
#: would otherwise have infinite weight.
LEAST_VARIANCE = 1e-4
#: The variance takes this many steps. The first adds this share of the last estimate to each
#: squared error before taking its log, since exact zeros would otherwise pass for silence.
VARIANCE_STEPS, QUIET = 3, 0.01
#: Its prior's levels start this many sd up, and stop when a step promises this gain.
VARIANCE_START, VARIANCE_TOLERANCE = 1.0, 0.1
#: The variance is held level over this share of the rows at each extreme, where a few rows' errors
#: would otherwise set their own weights; and so over this many at each end of a variable.
VARIANCE_TRIM, VARIANCE_EDGE = 0.01, 4
#: A wild row is this many sd out. Normal errors lose a thousandth of their variance there.
WILD = 3.5
#: A row is isolated if less than this share of its left-out error is its own and not the fit's, and
#: it lies this many interquartile ranges out, Tukey's outer fence. It cannot be shown to be wild.
ISOLATED, FAR_OUT = 0.1, 3.0
#: A row with neighbours that keeps less than this share is fitted by a spike.
SPIKE = 0.02
#: Up to this many wild rows on one side are outliers. More are a tail, which the mean includes.
LONE = 2.0
#: The noise is learnt at most this often. It has settled when the log weights move by less than
#: the first sd, and the bases start again when by more than the second.
NOISE_ROUNDS, NOISE_SETTLED, NOISE_UPSET = 5, 0.2, 0.5
#: Residuals whose neighbours have this correlation hold a feature of the curve. Outliers give about
#: 0, a loud stretch of thirty rows ±0.2, and a peak five rows wide 0.6.
RUNS = 0.4
#: In the last fit a row may move its own fitted value by about this many standard errors. The bound
#: on its error thus grows with the rows, and the estimate tends to the mean.
PULL = 1.0
#: The last fit is weighted by the variances to this power. Full weights neglect the loud rows,
#: which costs 5% on real tables. It is unweighted if that gains this many standard errors of
#: left-out error.
VARIANCE_POWER, UNWEIGHTED_GAIN = 0.5, 1.1

# Series

#: The gain in log evidence for which independence is given up.
CLEAR_GAIN = 2.0
#: A correlation below this is tested again once the variance and the bases are known.
WEAK_CORRELATION = 0.5
#: So is one whose innovations have this share of their variance at one frequency, or signs with
#: this correlation. Differences of white noise give −1/3.
WAVE_SHARE, ALTERNATING = 0.1, -0.12
#: Standard errors of residual autocorrelation below which no search is worth making. A series of
#: fewer times than this gets a lower bar, since a curve can absorb most of its correlation.
SUSPECT, SHORT_SERIES = 2.0, 400
#: A number that is no date may be a time if it fills this share of its grid, as rounded
#: measurements seldom do.
SERIES_FILL = 1 / 3
#: If one series repeats it, it also needs this many values, whose counts have at most this variance
#: over their mean. Scores have few values, and ages or sizes crowd about a middle.
SERIES_TIMES, SERIES_DISPERSION = 50, 1.5
#: Standard errors of likeness beyond which a fit on Dask is refused, as it can make no search.
EVIDENT = 4.0
#: Intervals take artanh ρ higher by this many times its variance, as their width is convex in it:
#: by at most the second number, and not at all if by less than the third.
DOUBT, MOST_DOUBT, LEAST_DOUBT = 3.0, 0.15, 0.02
#: A correlation pays the second number in log evidence for each factor of e by which its errors'
#: variance passes the first times the residuals'.
SEEN_ERRORS, UNSEEN_COST = 2.0, 4.0
#: A factor tells a panel's series apart if this share of rows have a time of their own within it.
PANEL_SHARE = 0.9

# Cycles in a series

#: A curve of time holds at most this many cycles, each with at least the second number of periods.
#: Its bends can follow fewer.
MOST_CYCLES, FEWEST_REPEATS = 3, 2.5
#: The first is sought beside a trend of this many B-splines, which cannot follow so many periods.
STIFF_SPLINES = 7
#: The prior log odds of a cycle are this, less the log of its number of periods. Summed over the
#: periods, a series is then about as likely to have one as not.
CYCLE_ODDS = -1.0
#: A period is fitted if those odds and its power in the periodogram add up to this, which spares
#: most series the trial. It is kept unless its probability is below the second number.
PROMISING, UNLIKELY = 2.0, 0.1
#: An overtone's power counts for a period in so far as it passes this, and for at most the second
#: number times as much as the period's own does. A multiple of the true period would otherwise win.
OVERTONE_COST, OVERTONE_CAP = 3.0, 2.0
#: Within this many periods of a known cycle or season, a peak is only that one's drift.
SAME_CYCLE = 2
#: Power is measured against its median over this many periods on either side, where that is high.
#: Errors that are not quite AR(1) give the periodogram broad humps, which are no cycles.
BACKGROUND = 20
#: A peak on such a hump pays this for each factor of e in the hump's height. There the median is a
#: poor guide, and the evidence, which trusts AR(1), would take the whole hump for a cycle.
HUMP_COST = 4.0
#: A cycle keeps half its height at these odds, so that chance ripples one line in fifty.
CYCLE_MIDPOINT = 1.5
