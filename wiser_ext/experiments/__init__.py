"""Whole steps, each driven by a config: label, train, evaluate and predict."""
