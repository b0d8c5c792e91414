"""Accuracy, coverage and speed beside the peers; run each module with ``python -m``."""
