"""Speed beside other tools, and growth with the corpus. `scripts/benchmark` runs them."""
