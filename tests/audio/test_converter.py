import numpy as np
import pytest
import soundfile
import soxr
from recordings import melody

from harpynet.audio.converter import SampleConverter
from harpynet.audio.recording import open_recording, recording_from_samples
from harpynet.errors import InputError, OptionError


@pytest.fixture
def speech(sample):
    return soundfile.read(sample, dtype="float32")[0]


def convert(samples, rate=16000, **options):
    recording = recording_from_samples(samples, rate, 16000, **options)
    return recording.read(), " ".join(recording.warnings)


def error_db(samples, speech):
    """How far the error lies under the speech, after a model's pre-emphasis."""
    error, signal = (x[1:] - 0.97 * x[:-1] for x in (samples - speech, speech))
    return 10 * np.log10((np.sum(error**2) + 1e-30) / np.sum(signal**2))


def as_pcm(samples):
    return np.round(samples * 32768).astype("<i2")


def test_clean_audio_is_untouched(speech):
    padded = np.pad(speech, 160_000)
    samples, warnings = convert(padded)
    np.testing.assert_array_equal(samples, padded)
    assert (samples.dtype, warnings) == (np.float32, "")


def test_number_types_and_layouts(speech):
    pcm = as_pcm(speech)
    stereo = np.stack([pcm, pcm], axis=1)
    forms = [pcm, pcm.astype(">i2"), pcm.astype(np.int32) << 16, speech.astype(float)]
    for form in [*forms, speech.tolist(), stereo, stereo.T, pcm[None], pcm[:, None]]:
        np.testing.assert_array_equal(convert(form)[0], speech)
    assert convert(np.uint8([0, 128, 192]))[0].tolist() == [-1, 0, 0.5]


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_resampling_keeps_a_tone_and_its_phase(rate):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)

    samples, _ = convert(tone(rate), rate)
    np.testing.assert_allclose(samples[500:-500], tone(16000)[500:-500], atol=1e-3)


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, -1), (0, 1, -1, 0, 1, 0)])
def test_dead_and_opposite_channels(speech, gains):
    np.testing.assert_allclose(convert(np.outer(speech, gains))[0], speech, atol=1e-6)


def test_opposite_phase_under_independent_hiss(speech):
    hiss = np.random.default_rng(0).normal(0, 1e-3, (len(speech), 2))
    assert error_db(convert(np.outer(speech, (1, -1)) + hiss)[0], speech) < -25


def test_speakers_on_separate_channels_are_both_kept(speech):
    first, second = np.pad(speech, (0, len(speech))), np.pad(speech, (len(speech), 0))
    samples, _ = convert(np.stack([first, second]))
    np.testing.assert_array_equal(samples[: len(speech) - 1600], speech[:-1600])
    assert error_db(2 * samples[len(speech) :], speech) < -40
    np.testing.assert_array_equal(convert(np.stack([first, second]), channel=2)[0], second)


@pytest.mark.slow
@pytest.mark.parametrize("before", [(1, 1), (1, -1), (1, 0)])
@pytest.mark.parametrize("after", [(1, 1), (1, -1), (-1, 1)])
def test_the_mix_follows_a_change_of_phase(speech, before, after):
    music, quiet = 4 * melody(1, 40)[: 15 * 16000], speech / 10
    frames = np.concatenate([np.outer(music, before), np.outer(quiet, after)])
    assert error_db(after[0] * convert(frames)[0][-len(quiet) :], quiet) < -30


def test_hum_in_phase_does_not_hide_inverted_speech(speech):
    hum = 0.3 * np.sin(2 * np.pi * 50 * np.arange(len(speech)) / 16000)
    assert error_db(convert(np.outer(speech, (1, -1)) + hum[:, None])[0], speech) < -15


def surround(speech, n_channels=6, place=2):
    """Noise as loud as the speech is in every other channel."""
    frames = np.random.default_rng(0).normal(0, speech.std(), (len(speech), n_channels))
    frames[:, place] = speech + frames[:, place] / 1000
    return frames.astype(np.float32)


def likeness(samples, speech):
    return abs(np.corrcoef(samples[: len(speech)], speech)[0, 1])


@pytest.mark.parametrize("n_channels", [5, 6, 8])
def test_dialogue_in_the_centre_is_not_drowned(speech, n_channels):
    assert likeness(convert(surround(speech, n_channels))[0], speech) > 0.98


def test_ogg_has_its_centre_second(speech, tmp_path):
    soundfile.write(tmp_path / "film.ogg", surround(speech, place=1), 16000)
    assert likeness(open_recording(tmp_path / "film.ogg", 16000).read(), speech) > 0.95


def test_six_microphones_are_not_taken_for_a_film(speech):
    padded = np.pad(speech, (0, 8000))
    frames = np.kron(np.eye(6), padded[:, None])  # each speaks in turn
    frames += np.random.default_rng(0).normal(0, 1e-3, frames.shape)
    for turn in convert(frames)[0].reshape(6, -1):
        assert likeness(turn, speech) > 0.98


@pytest.mark.parametrize("n_channels", [2, 6])
def test_a_changing_mix_does_not_depend_on_chunks(speech, n_channels):
    parts = [np.outer(speech, np.resize(gains, n_channels)) for gains in ((1, 1), (1, -1), (0, 1))]
    frames = np.concatenate([*parts, surround(speech, n_channels, 2 % n_channels)], dtype="f4")
    for count in 7, 900:
        converter = SampleConverter(16000, 16000)
        pieces = [converter.feed(chunk) for chunk in np.array_split(frames, count)]
        samples = np.concatenate([*pieces, converter.finish()])
        np.testing.assert_array_equal(samples, convert(frames)[0])


def test_an_offset_is_removed(speech):
    samples, warnings = convert(speech + 0.3)
    assert abs(samples.mean()) < 1e-3
    assert error_db(samples, speech) < -50
    assert warnings == ""
    assert np.abs(convert(np.full(5000, 0.25))[0]).max() < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (8000, 1), (44100, 2), (11025, 3)])
def test_chunking_changes_nothing(speech, rate, channels):
    random = np.random.default_rng(0)
    frames = np.outer(soxr.resample(speech, 16000, rate) * 8, (1, -0.9, 0)[:channels]).clip(-1, 1)
    frames = (frames + random.normal(0.05, 0.001, frames.shape)).astype(np.float32)
    whole, warnings = convert(frames, rate)
    for count in (3, 100, 5000):
        converter = SampleConverter(rate, 16000)
        chunks = np.split(frames, np.sort(random.integers(0, len(frames), count)))
        samples = np.concatenate([*map(converter.feed, chunks), converter.finish()])
        np.testing.assert_array_equal(samples, whole)
        assert " ".join(converter.warnings) == warnings != ""
        assert converter.duration == len(frames) / rate


def test_bytes_cut_anywhere_from_a_reused_buffer(speech):
    data, converter, parts = as_pcm(speech).tobytes(), SampleConverter(16000, 16000), []
    buffer = bytearray()
    for first in range(0, len(data), 333):
        buffer[:] = data[first : first + 333]
        parts.append(converter.feed(buffer))
    np.testing.assert_array_equal(np.concatenate([*parts, converter.finish()]), speech)


def test_the_callers_array_is_neither_kept_nor_changed(speech):
    converter, buffer, parts = SampleConverter(16000, 16000), np.empty(1600, np.float32), []
    for chunk in speech[:16000].reshape(-1, 1600):
        buffer[:] = chunk
        parts.append(converter.feed(buffer))
        np.testing.assert_array_equal(buffer, chunk)
    np.testing.assert_array_equal(np.concatenate(parts), speech[:16000])


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_telephone_audio_is_narrow_band_at_any_rate(speech, rate):
    narrow = as_pcm(soxr.resample(soxr.resample(speech, 16000, 8000), 8000, rate))
    assert "narrow-band" in convert(narrow, rate)[1]
    assert convert(narrow, rate, needed_hz=4000)[1] == ""


def test_clipping_is_noticed_at_any_volume(speech):
    clipped = (speech * 20).clip(-1, 1)
    assert "clipped" in convert(clipped)[1]
    assert "clipped" in convert(np.pad(clipped * 0.3, 500_000))[1]
    assert "clipped" in convert(soxr.resample(clipped, 16000, 44100), 44100)[1]


def test_no_false_warnings(speech):
    loud = speech / np.abs(speech).max()
    coarse = (soxr.resample(speech, 16000, 44100) * 128 + 128.5).astype(np.uint8)
    for samples in (
        loud,
        loud * 1.8,
        loud * 32768,
        as_pcm(speech / 100),
        np.zeros(9000),
        speech[:80],
        [],
    ):
        assert convert(samples)[1] == ""
    assert convert(coarse, 44100)[1] == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["libri-dev", "libri-other-dev", "an4-test", "coffee-dev"])
def test_no_false_warnings_on_real_speech(shared, name):
    paths = sorted((shared / "speech" / name).rglob("*.flac"))[::5]
    assert paths
    for path in paths:
        with open_recording(path, 16000) as recording:
            recording.read()
        assert recording.warnings == [], path


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([0.0, np.nan], {}, "NaN or infinite"),
        (np.full(5000, -np.inf), {}, "NaN or infinite"),
        ([1e30], {}, "impossibly large"),
        ([1, 2, 3], {}, "int64"),
        (np.int32([100, -32768]), {}, "16-bit range"),
        (np.zeros(4, complex), {}, "complex"),
        (np.zeros((4, 4, 4)), {}, "one or two dimensions"),
        (None, {}, "NoneType"),
        ([[0.0], [0.0, 1.0]], {}, "do not form an array"),
        (np.zeros((500, 100)), {}, "100 channels"),
        (np.zeros((500, 2)), {"channel": 3}, "no channel 3"),
    ],
)
def test_bad_samples(samples, options, message):
    with pytest.raises(InputError, match=message):
        convert(samples, **options)


@pytest.mark.parametrize("rate", [0, 16, -8000, 1e9, np.nan, "16000", None])
def test_absurd_rates(rate):
    with pytest.raises(OptionError, match="from 1,000 to 768,000 Hz"):
        SampleConverter(rate, 16000)


def test_misuse_of_a_stream(sample):
    with pytest.raises(OptionError, match="counted from 1"):
        SampleConverter(16000, 16000, channel=0)
    converter = SampleConverter(16000, 16000)
    with pytest.raises(InputError, match="header"):
        converter.feed(sample.read_bytes())
    converter.feed(np.zeros((10, 2)))
    with pytest.raises(InputError, match="the first had 2"):
        converter.feed(np.zeros(10))
    converter.finish()
    with pytest.raises(OptionError, match="finished"):
        converter.feed(np.zeros((10, 2)))


@pytest.mark.parametrize(
    ("scale", "value", "count"),
    [(1, 1e9, 1), (1, -50, 1), (1, 3e38, 5), (1, 1e9, 300), (32768, 1e9, 1)],
)
def test_spikes_are_left_out_with_a_warning(speech, scale, value, count):
    clean = np.stack([speech, speech], axis=1) * np.float32(scale)
    damaged = clean.copy()
    damaged[19_300 : 19_300 + count, 1] = value
    samples, warnings = convert(damaged)
    assert f"spikes far past full scale ({count} of" in warnings
    assert np.abs(samples - convert(clean)[0]).max() <= np.abs(clean).max()
    converter = SampleConverter(16000, 16000)
    pieces = [converter.feed(chunk) for chunk in np.array_split(damaged, 37)]
    np.testing.assert_array_equal(np.concatenate([*pieces, converter.finish()]), samples)


@pytest.mark.parametrize("scale", [2**7, 2**15, 2**23])
def test_floats_on_an_integer_scale_are_no_spikes(speech, scale):
    for silence in range(0, 1600, 50):
        loud = np.pad(speech[:16000], (silence, 0)) * np.float32(scale)
        assert "spikes" not in convert(loud)[1]
