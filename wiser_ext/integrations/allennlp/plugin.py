"""Importing this inside an AllenNLP program registers our readers and models there. Elsewhere it does nothing."""

import sys

if "allennlp.common" in sys.modules:
    from wiser_ext.integrations.allennlp import _registration

    _registration.register()
