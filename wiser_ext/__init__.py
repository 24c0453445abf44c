"""Weak supervision for sequence tagging. The names in `__all__` are the public API.

`__init__.pyi` lists them. Each is imported when it is first used, so that labelling does not wait for torch.
"""

import lazy_loader

from wiser_ext.core.telemetry import turn_off_telemetry as _turn_off_telemetry
from wiser_ext.core.version import VERSION as __version__

_turn_off_telemetry()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
