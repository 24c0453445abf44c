"""The mathematics of tags: schemes, spans, chains, posteriors and scores."""
