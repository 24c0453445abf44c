"""The public corpora that the shipped configs read, and their download."""
