"""`wiser reproduce`: the experiments behind the tables in the docs."""
