"""Runs our readers and models under the real AllenNLP 2.10.1.

`--include-package` imports every module whose name has no leading underscore, so only those with one
may import AllenNLP.
"""
