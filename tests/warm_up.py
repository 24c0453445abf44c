"""The slow start of other people's libraries, which the server of `forked.py` goes through once.

Nothing of ours is imported, so that a command still has to import all that it needs.
"""

import contextlib
import gc
import importlib

LIBRARIES = """cached_path distributed fairscale fastapi matplotlib.figure nltk numba pandas pyarrow.parquet
    pytest sklearn.linear_model sklearn.metrics spacy tensorboardX torch._dynamo
    transformers.models.auto.modeling_auto transformers.models.auto.tokenization_auto
    transformers.models.bert.modeling_bert typer""".split()

gc.disable()
for name in LIBRARIES:
    with contextlib.suppress(ImportError):  # Some are extras.
        importlib.import_module(name)

# numba loads its tables at the first kernel, and spaCy compiles its patterns at the first pipeline.
importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
importlib.import_module("spacy").blank("en")
gc.freeze()
gc.enable()
