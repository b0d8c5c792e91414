"""One fit from end to end: everything that calls a prior more than once."""
