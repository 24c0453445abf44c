"""Errors, files and the cache."""
