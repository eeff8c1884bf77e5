"""Remote tasks on a Dask cluster."""
