"""What the priors that run Markov chains share."""
