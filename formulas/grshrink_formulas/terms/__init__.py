"""The kinds of term, a file each. `term.Term` says what a kind must provide."""
