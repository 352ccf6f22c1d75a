"""The models that `harpynet models` lists, and whether they are on this machine."""

from typing import NamedTuple

from harpynet.bundled import BUNDLED_HYBRID, BUNDLED_MODEL


class Listing(NamedTuple):
    name: str
    purpose: str
    megabytes: int  # with what is downloaded for it
    licence: str
    needs_extra: bool = False

    @property
    def is_here(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if self.name in (BUNDLED_MODEL, BUNDLED_HYBRID):
            return True
        found = try_to_load_from_cache(self.name, "model.safetensors")
        return isinstance(found, str)


CATALOGUE = [
    Listing(BUNDLED_MODEL, "The default: a GMM for US English, for commands", 37, "BSD 2-Clause"),
    Listing(
        BUNDLED_HYBRID,
        "English dictation and commands: faster, with half the errors",
        8,
        "Apache 2.0 encoder; CC BY 4.0 and CC0 data",
    ),
    Listing(
        "nvidia/parakeet-ctc-0.6b",
        "The most accurate English dictation; CTC over word pieces",
        2436,
        "CC BY 4.0",
        True,
    ),
    Listing("facebook/wav2vec2-base-960h", "Clearly read English; CTC", 378, "Apache 2.0", True),
    Listing("openai/whisper-tiny", "Punctuation, and other languages", 151, "Apache 2.0", True),
]
