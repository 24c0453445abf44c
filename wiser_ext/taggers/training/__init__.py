"""The trainers and their checkpoints. Importing this package registers the trainers."""

from wiser_ext.taggers.training import pseudo_labelling, rounds
