"""Turns words into vectors. torch is imported only when a transformer has to run."""
