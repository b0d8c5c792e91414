"""From rows, however many, to the small statistic that every prior fits."""
