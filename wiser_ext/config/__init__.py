"""Builds objects from configs."""
