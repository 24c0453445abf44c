"""Hides entities: which places, with what recall, what stands in their stead, and the run over files."""
