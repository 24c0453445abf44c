"""The trainer, checkpoints, archives and prediction."""
