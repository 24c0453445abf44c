"""Copies of users' files in which some of the text is replaced, and nothing else can be read."""
