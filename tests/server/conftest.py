import numpy as np
import pytest
import soundfile
from recordings import RATE, samples_of

from harpynet.models.ctc.granite.checkpoint import PUBLISHED


@pytest.fixture(scope="package")
def served():
    """A server of the coffee grammar."""
    from serving import serving  # which skips without the server extra

    with serving() as served:
        yield served


@pytest.fixture(scope="package")
def with_granite():
    from serving import serving

    if not PUBLISHED.is_here:
        pytest.skip("needs `harpynet models get granite`")
    with serving({"model": "granite"}) as served:
        yield served


@pytest.fixture(scope="package")
def conversation(shared, tmp_path_factory):
    """Two readers take turns. The second has a sample too."""
    audio, folder = shared / "speech" / "libri-dev" / "audio", tmp_path_factory.mktemp("talk")
    turns = "2277-149874-0008", "3000-15664-0003", "2277-149874-0017", "3000-15664-0030"
    samples = np.concatenate([samples_of(audio / f"{turn}.flac") for turn in turns])
    soundfile.write(folder / "talk.wav", samples, RATE)
    return folder / "talk.wav", audio / "3000-15664-0039.flac"
