"""Errors, files, the cache, configs and workers."""
