"""What is learned beyond the chain of tags: inner spans, attributes and relations."""
