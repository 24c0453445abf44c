"""Tasks, experiments and runs: what commands read and write."""
