"""Turns off the reports that some libraries send to their makers."""

import os
import sys

_SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    # transformers and GLiNER download through the hub's client, and that through Xet.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_XET_TELEMETRY_ENABLED": "false",
}


def turn_off_telemetry() -> None:
    """Sets the variables that these libraries read when they start. Worker processes inherit them."""
    for name, value in _SWITCHES.items():
        if not os.environ.get(name):
            os.environ[name] = value
    # AllenNLP, or the user's program, may have imported the hub's client already.
    hub_settings = sys.modules.get("huggingface_hub.constants")
    if hub_settings is not None and os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1":
        vars(hub_settings)["HF_HUB_DISABLE_TELEMETRY"] = True
