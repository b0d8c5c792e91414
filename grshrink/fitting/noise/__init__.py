"""A model of a Gaussian fit's noise. docs/noise.md explains it.

A row's error is σ √(v / weight) times a draw from one distribution, of any shape. The variance v
is a smooth function of the row, and a few *wild* rows may have far more.
"""
