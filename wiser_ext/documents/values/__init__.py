"""Reads dates, sums of money, numbers and quantities from the text of spans, and never guesses."""
