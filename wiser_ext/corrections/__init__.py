"""A person's corrected sentences, and what the label model learns from them."""
