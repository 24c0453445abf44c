"""Bridges to other tools. Nothing else in the package depends on them."""
