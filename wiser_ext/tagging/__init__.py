"""Uses, stores and exports a trained tagger."""
