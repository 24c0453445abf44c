"""The trainers and their checkpoints. Importing this package registers the trainers."""

from wiser_ext.training import pseudo_labelling, rounds
