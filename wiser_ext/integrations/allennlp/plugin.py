"""Imported in an AllenNLP program, this registers our readers and models. Elsewhere it does nothing."""

import sys

if "allennlp.common" in sys.modules:
    from wiser_ext.integrations.allennlp import _registration

    _registration.register()
