"""From parsed terms and the training rows to a design."""
