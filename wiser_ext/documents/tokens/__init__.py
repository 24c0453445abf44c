"""Cuts text into tokens and sentences, in any language."""
