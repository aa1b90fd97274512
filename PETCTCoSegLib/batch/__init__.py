"""A cohort of cases, on this machine or on a Dask cluster."""
