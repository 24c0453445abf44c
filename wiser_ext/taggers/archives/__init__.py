"""Writes and opens `model.tar.gz`."""
