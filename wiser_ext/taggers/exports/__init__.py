"""Writes a tagger as ONNX graphs."""
