"""A Harpy-style speech recognition decoder: one network, one beam search.

>>> import harpynet
>>> harpynet.Recognizer("en-us-hybrid").transcribe("samples/dictation.wav").text
'we are going to the market this afternoon'
"""

import importlib
from typing import TYPE_CHECKING, Any

from harpynet.onnx_runtime import switch_off_telemetry as _switch_off_telemetry

if TYPE_CHECKING:
    from harpynet.acoustic.model import AcousticModel
    from harpynet.acoustic.scorer import CostStream, Scorer
    from harpynet.acoustic.units import Units
    from harpynet.adaptation.supervised import adapt
    from harpynet.audio.size import measure_audio
    from harpynet.errors import HarpynetError, InputError, OptionError
    from harpynet.files import decode_text
    from harpynet.language.grammar.grammar import Grammar
    from harpynet.language.grammar.reader import read_grammar
    from harpynet.lexicon.reader import read_lexicon
    from harpynet.models import load_model
    from harpynet.network.compiler import compile_network
    from harpynet.network.grammar_compiler import GrammarCompiler
    from harpynet.network.network import Network
    from harpynet.output.writers import render
    from harpynet.recognition.ctc_decoder import CtcDecoder
    from harpynet.recognition.recognizer import Recognizer
    from harpynet.recognition.stream import Stream
    from harpynet.results import Hit, Result, Word
    from harpynet.search.decoder import Decoder
    from harpynet.seq2seq.beam import beam_search
    from harpynet.settings import Objective, Pruning, Settings
    from harpynet.tracing.trace import Trace, trace, trace_costs
    from harpynet.training.runs import train
    from harpynet.watching import FileWatch
    from harpynet.wer.score import score

_switch_off_telemetry()

__all__ = [
    "AcousticModel",
    "CostStream",
    "CtcDecoder",
    "Decoder",
    "FileWatch",
    "Grammar",
    "GrammarCompiler",
    "HarpynetError",
    "Hit",
    "InputError",
    "Network",
    "Objective",
    "OptionError",
    "Pruning",
    "Recognizer",
    "Result",
    "Scorer",
    "Settings",
    "Stream",
    "Trace",
    "Units",
    "Word",
    "adapt",
    "beam_search",
    "compile_network",
    "decode_text",
    "load_model",
    "measure_audio",
    "read_grammar",
    "read_lexicon",
    "render",
    "score",
    "trace",
    "trace_costs",
    "train",
]

# Each is imported on first use, so that commands that decode nothing never load numba.
_NAMES = {
    "models": ["load_model"],
    "acoustic.model": ["AcousticModel"],
    "acoustic.scorer": ["CostStream", "Scorer"],
    "acoustic.units": ["Units"],
    "adaptation.supervised": ["adapt"],
    "audio.size": ["measure_audio"],
    "errors": ["HarpynetError", "InputError", "OptionError"],
    "seq2seq.beam": ["beam_search"],
    "language.grammar.grammar": ["Grammar"],
    "files": ["decode_text"],
    "language.grammar.reader": ["read_grammar"],
    "lexicon.reader": ["read_lexicon"],
    "network.compiler": ["compile_network"],
    "network.grammar_compiler": ["GrammarCompiler"],
    "network.network": ["Network"],
    "output.writers": ["render"],
    "recognition.ctc_decoder": ["CtcDecoder"],
    "recognition.recognizer": ["Recognizer"],
    "recognition.stream": ["Stream"],
    "results": ["Hit", "Result", "Word"],
    "search.decoder": ["Decoder"],
    "settings": ["Objective", "Pruning", "Settings"],
    "tracing.trace": ["Trace", "trace", "trace_costs"],
    "training.runs": ["train"],
    "watching": ["FileWatch"],
    "wer.score": ["score"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"harpynet.{module}"), name)
    raise AttributeError(f"module 'harpynet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
