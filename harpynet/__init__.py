"""A Harpy-style speech recognition decoder: one network, one beam search.

>>> import harpynet
>>> harpynet.Recognizer("en-us-hybrid").transcribe("samples/dictation.wav").text
'we are going to the market this afternoon'
"""

import lazy_loader as _lazy_loader

from harpynet.models.onnx_runtime import switch_off_telemetry as _switch_off_telemetry

__version__ = "0.2.0"

_switch_off_telemetry()

# __init__.pyi lists the public names. Each is imported on first use, so that commands that decode
# nothing never load numba.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
