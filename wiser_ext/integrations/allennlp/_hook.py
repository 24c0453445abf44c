"""Copied into site-packages by `wiser setup allennlp`, and run there at Python's start by a .pth file.

AllenNLP fails while it starts, before it loads any plugin. This waits for its command line to be
imported, and has it fixed then. It imports nothing and changes nothing in any other program.
"""

import sys


class _MendAllenNLP:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> None:
        if name == "allennlp.commands":
            from wiser_ext.integrations.allennlp.compat import mend

            mend()


def install() -> None:
    sys.meta_path.insert(0, _MendAllenNLP)
