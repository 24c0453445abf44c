"""One module for each command, with the Python function that it calls."""
