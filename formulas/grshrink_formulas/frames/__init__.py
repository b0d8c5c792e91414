"""The caller's data as columns, and a model's own rows, in memory or on Dask."""
