"""Errors that are correlated in time: finding the series, their ρ, and where they end."""
