"""Runs a function on shards: in this process, in several, or on a dask cluster."""
