"""Running searches: on local processes or a Dask cluster, for `tune` or for the service's jobs."""
