"""Documents, readers, writers and the posterior dataset."""
