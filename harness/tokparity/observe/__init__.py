"""Put the inputs to both sides, in a process to a core or on Dask."""
