"""Loads lists of terms, and finds them in text."""
