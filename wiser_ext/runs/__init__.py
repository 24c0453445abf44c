"""Tasks and runs: the folders that commands read and write."""
