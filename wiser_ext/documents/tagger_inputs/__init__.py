"""What a tagger sees of a document: examples, their vocabulary and their indices."""
