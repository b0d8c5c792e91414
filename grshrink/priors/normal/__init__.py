"""Normal priors whose variances and bases are learnt: what ridge and the default share."""
