"""Text in and out: documents with their tokens, terms and vectors."""
