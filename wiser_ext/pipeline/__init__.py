"""Whole jobs: starting a task, training, the demo and the workbench."""
