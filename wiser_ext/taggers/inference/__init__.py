"""Tags text with any kind of model."""
