"""The small, quick tagger that `wiser distil` makes. Only `network` and `pieces` need torch."""
