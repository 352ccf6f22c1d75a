import io
import os
import shutil
import struct
import subprocess
import sys
import threading
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy.io import wavfile
from scipy.signal import correlate

from harpynet.audio import sound_file
from harpynet.audio.recording import open_recording, read_audio
from harpynet.corpus.sets import gather_inputs
from harpynet.errors import InputError, OptionError

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
LOSSLESS = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC"]


@pytest.fixture
def speech(sample):
    return soundfile.read(sample, dtype="float32")[0]


@pytest.fixture
def without_ffmpeg(monkeypatch):
    monkeypatch.setenv("PATH", "")


def encoded(samples, kind, subtype=None, rate=16000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=kind)
    return file.getvalue()


def read(source, **options):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    with open_recording(source, 16000, **options) as recording:
        samples = recording.read()
    assert recording.duration == pytest.approx(len(samples) / 16000, abs=1e-3)
    return samples, " ".join(recording.warnings)


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def assert_reads_as(source, expected, **options):
    samples, warned = read(source, **options)
    np.testing.assert_array_equal(samples, expected)
    assert warned == ""


def likeness(samples, speech):
    return np.corrcoef(samples[: len(speech)], speech)[0, 1]


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [(kind, None) for kind in [*LOSSLESS, "CAF"]]
    + [("WAV", subtype) for subtype in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
)
def test_lossless_formats(speech, kind, subtype, without_ffmpeg):
    assert_reads_as(encoded(np.stack([speech, speech], axis=1), kind, subtype), speech)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", None), ("WAV", "ULAW"), ("WAV", "GSM610")],
)
def test_lossy_formats(speech, kind, subtype, without_ffmpeg):
    data = encoded(speech, kind, subtype)
    samples, warned = read(data)
    assert likeness(samples, speech) > 0.9
    assert warned == ""
    assert likeness(read(data, start=1, end=2)[0], speech[16000:32000]) > 0.9


@pytest.mark.slow
def test_an_mp3_has_no_glitch_between_blocks_or_after_a_seek(speech):
    data = encoded(np.tile(speech, 12), "MP3")
    expected = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    np.testing.assert_allclose(read(data)[0], expected, atol=1e-5)
    np.testing.assert_allclose(read(data, start=5, end=6)[0], expected[80000:96000], atol=1e-5)


@pytest.mark.parametrize("name", ["speech.raw", "speech.mp3", "-", "-i café 1.WAV", "no suffix"])
def test_the_name_does_not_matter(sample, speech, tmp_path, name):
    assert_reads_as(shutil.copy(sample, tmp_path / name), speech)


def test_other_projects_wav_files_agree_with_scipy(shared):
    paths = sorted((shared / "formats" / "wav").iterdir())
    assert paths
    for path in paths:
        if any(f"{bits}bit.wav" in path.name for bits in (36, 45, 53, 64)):
            with pytest.raises(InputError, match="-bit integer samples"):
                read(path)
            continue
        if "ulaw" in path.name:  # which scipy does not read
            assert len(read_audio(path, 8000)) == 9
            continue
        with warnings.catch_warnings(action="ignore"):
            rate, stored = wavfile.read(path)
        expected = stored.reshape(len(stored), -1).astype(float)
        if stored.dtype.kind != "f":
            expected = expected / 2 ** (8 * stored.itemsize - 1) - (stored.dtype.kind == "u")
        for channel, column in enumerate(expected.T, start=1):
            with open_recording(path, rate, channel=channel) as recording:
                np.testing.assert_allclose(recording.read(), column, atol=1e-6, err_msg=path.name)
            assert "truncated" not in " ".join(recording.warnings)


@pytest.mark.parametrize("length", [0, 1000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_piped_wav_whose_header_gives_no_length(speech, length, monkeypatch, without_ffmpeg):
    data = bytearray(encoded(speech, "WAV"))
    struct.pack_into("<I", data, 4, min(length + 36, 0xFFFFFFFF))
    struct.pack_into("<I", data, 40, length)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert_reads_as("-", speech)


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("kind", ["wav", "flac", "au", "aiff", "w64", "caf"])
def test_what_ffmpeg_writes_to_a_pipe(sample, speech, kind):
    assert_reads_as(ffmpeg("-i", sample, "-f", kind, "-"), speech)


def test_an_rf64_file_without_its_length_is_not_taken_for_empty(speech):
    data = bytearray(encoded(speech, "RF64"))
    data[20:44] = bytes(24)
    with pytest.raises(InputError, match="gives no length"):
        read(bytes(data))


@pytest.mark.parametrize("opening", [b"LIST\xd0\x07\0\0INFO", b"ID3\x03\0\0\0\0\x0f\x4e\0\0"])
def test_metadata_after_the_samples_is_not_audio(speech, opening):
    assert_reads_as(encoded(speech, "WAV") + opening + b"x" * 1996, speech)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(speech, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[encoded(speech, "FLAC")], daemon=True).start()
    assert_reads_as(pipe, speech)


def test_an_endless_pipe_is_refused(sample, monkeypatch):
    monkeypatch.setattr(sound_file, "MOST_COPIED_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a pipe"):
        read(sample.read_bytes())


@pytest.mark.parametrize("kind", [*LOSSLESS, "OGG", "MP3"])
def test_truncated_files_are_read_with_a_warning(speech, kind, without_ffmpeg):
    data = encoded(speech, kind)
    samples, warned = read(data[: len(data) * 2 // 3])
    assert "truncated" in warned
    assert 0.4 < len(samples) / len(speech) < 0.8
    assert likeness(speech, samples) > 0.95


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_parts(speech, kind):
    data = encoded(speech, kind)
    assert_reads_as(data, speech[8000:20000], start=0.5, end=1.25)
    assert_reads_as(data, speech[16000:], start=1, end=len(speech) / 16000 + 0.1)
    assert_reads_as(data, [], start=1, end=1)
    assert "before the wanted part" in read(data, end=60)[1]
    with pytest.raises(InputError, match="ends before 60 s"):
        read(data, start=60)
    with pytest.raises(OptionError, match="no part"):
        read(data, start=2, end=1)


def test_no_samples():
    assert_reads_as(encoded(np.zeros(0), "WAV"), [])


@pytest.mark.slow
def test_a_long_file_is_read_in_bounded_memory(speech, tmp_path):
    path = tmp_path / "long.wav"
    soundfile.write(path, np.resize(speech, 600 * 16000), 16000)
    tracemalloc.start()
    with open_recording(path, 16000) as recording:
        sizes = [len(block) for block in recording.blocks()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sum(sizes), recording.duration) == (600 * 16000, 600)
    assert min(sizes) >= 10 * 16000
    assert peak < 10e6  # the samples are 38 MB


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"These are my notes.\n" * 40, "is text, not audio"),
        ("notes".encode("utf-16"), "is text, not audio"),
        (bytes(range(200)) * 10, "not in an audio format"),
        (encoded(np.zeros(100), "WAV")[:30], "damaged"),
        (encoded(np.full(100, np.nan), "WAV", "FLOAT"), "NaN or infinite"),
        (encoded(np.zeros(100), "WAV", rate=1), "from 1,000 to 768,000 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, data, cause):
    path = tmp_path / "bad.wav"
    path.write_bytes(data)
    with pytest.raises(InputError, match=cause) as error:
        read(path)
    assert str(error.value).startswith(f"{path}: ")
    assert str(error.value).count("bad.wav") == 1


def test_things_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match=r"missing\.wav: no such file"):
        read(tmp_path / "missing.wav")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(OptionError, match="binary mode"):
        read(io.StringIO("text"))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*LOSSLESS, "CAF", "OGG", "MP3"])
def test_damaged_headers_are_read_or_refused(speech, kind, without_ffmpeg):
    random, whole = np.random.default_rng(0), np.frombuffer(encoded(speech[:8000], kind), np.uint8)
    for _ in range(30):
        data = whole.copy()
        data[random.integers(0, 100, 2)] = random.integers(0, 256, 2)
        try:
            samples, _ = read(data.tobytes())
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert np.isfinite(samples).all()


@pytest.mark.slow
@needs_ffmpeg
def test_m4a_with_and_without_ffmpeg(sample, speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-i concat:a b.m4a"  # neither an option nor a protocol
    ffmpeg("-i", sample, "-ar", 44100, "-ac", 2, tmp_path / name)
    samples, warned = read(name)
    assert likeness(samples, speech) > 0.95
    assert warned == ""
    assert likeness(read(name, start=1, end=2, channel=2)[0], speech[16000:32000]) > 0.95
    data = (tmp_path / name).read_bytes()
    np.testing.assert_array_equal(read(data)[0], samples)
    with pytest.raises(InputError, match="cut short"):
        read(data[:5000])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="format; install ffmpeg to read it"):
        read(name)


@pytest.mark.slow
@needs_ffmpeg
def test_a_part_of_a_g722_wav(sample, tmp_path):
    path = tmp_path / "call.wav"
    ffmpeg("-i", sample, "-c:a", "g722", path)
    assert_reads_as(path, read(path)[0][16000:32000], start=1, end=2)


@pytest.mark.slow
@needs_ffmpeg
def test_videos(sample, speech, tmp_path):
    picture = ["-f", "lavfi", "-i", "color=size=16x16:rate=2:duration=5"]
    codecs = ["-c:v", "mpeg4", "-c:a", "flac"]
    ffmpeg(*picture, "-itsoffset", 1, "-i", sample, *codecs, tmp_path / "late.mkv")
    samples, _ = read(tmp_path / "late.mkv")
    assert likeness(samples[16000:], speech) > 0.99  # on the clock of the picture
    data = (tmp_path / "late.mkv").read_bytes()
    assert "truncated" in read(data[: len(data) // 2])[1]
    ffmpeg(*picture, *codecs, tmp_path / "mute.mkv")
    with pytest.raises(InputError, match="no sound track"):
        read(tmp_path / "mute.mkv")


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["film.mkv", "film.mp4"])
def test_the_default_sound_track_is_used_and_the_others_are_named(
    sample, speech, tmp_path, name, harpynet_cli
):
    film, inputs = tmp_path / name, ["-f", "lavfi", "-i", "sine=duration=3", "-i", sample]
    marks = "-disposition:a:0", 0, "-disposition:a:1", "default", "-metadata:s:a:0", "language=fra"
    ffmpeg(*inputs, "-map", 0, "-map", 1, *marks, "-c:a", "alac", film)
    samples, warned = read(film)
    assert likeness(samples, speech) > 0.95
    assert warned == "sound track 2 was used; --track can choose 1 (fra)"
    assert_reads_as(film, samples, track=2)
    with pytest.raises(InputError, match=r"no sound track 3, only 1 \(fra\) or 2"):
        read(film, track=3)

    (text := tmp_path / "film.txt").write_text("the quick brown fox jumps over the lazy dog")
    commands = ("transcribe", film, "--channel", "each"), ("align", film, text), ("listen", film)
    for command in commands:
        runs = [harpynet_cli(*command, "--model", "en-us", "--track", n) for n in (1, 2)]
        assert ["fox" in run.stdout for run in runs] == [False, True]
    assert "no sound track 3" in harpynet_cli("trace", film, "--track", 3).stderr


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["both.ogg", "both.ts"])
def test_with_no_mark_the_first_track_is_used(sample, speech, tmp_path, name):
    inputs = ["-f", "lavfi", "-i", "sine=duration=3", "-i", sample]
    ffmpeg(*inputs, "-map", 0, "-map", 1, tmp_path / name)
    assert read(tmp_path / name)[1] == "sound track 1 was used; --track can choose 2"
    samples = np.pad(read(tmp_path / name, track=2)[0], (0, 8000))
    assert likeness(samples[np.argmax(correlate(samples, speech, "valid")) :], speech) > 0.9


def test_a_plain_recording_has_one_track(sample, speech):
    assert_reads_as(sample, speech, track=1)
    with pytest.raises(InputError, match="sound track 2"):
        read(sample, track=2)
    with pytest.raises(OptionError, match="counted from 1"):
        read(sample, track=0)


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["film.ac3", "film.m4a", "film.opus", "film.ogg", "film.flac"])
def test_each_format_has_its_dialogue_where_it_is_looked_for(speech, tmp_path, name):
    frames = np.random.default_rng(0).normal(0, speech.std(), (len(speech), 6))
    frames[:, 2] = speech + frames[:, 2] / 300
    soundfile.write(tmp_path / "mix.wav", frames, 16000)
    ffmpeg("-i", tmp_path / "mix.wav", "-ar", 48000, tmp_path / name)
    samples = np.pad(read(tmp_path / name)[0], (0, 8000))
    assert likeness(samples[np.argmax(correlate(samples, speech, "valid")) :], speech) > 0.9


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "coding"),
    [
        ("call.gsm", "-ar 8000 -f gsm"),
        ("call.G722", "-f g722"),
        ("call.g723", "-ar 8000 -f g723_1"),
        ("call.ulaw", "-ar 8000 -f mulaw"),
        ("call.al", "-ar 8000 -f alaw"),
        ("call.sln", "-ar 8000 -f s16le"),
        ("call.sln48", "-ar 48000 -f s16le"),
    ],
)
def test_telephone_formats_in_a_folder(sample, speech, tmp_path, name, coding):
    if name == "call.gsm" and b"libgsm" not in ffmpeg("-encoders"):
        pytest.skip("needs an ffmpeg that writes GSM")
    ffmpeg("-i", sample, *coding.split(), tmp_path / name)
    (found,) = gather_inputs([tmp_path])
    whole = read(found.path)[0]
    assert len(whole) == pytest.approx(len(speech), abs=500)
    samples = np.pad(whole, (0, 2000))
    assert likeness(samples[np.argmax(correlate(samples, speech, "valid")) :], speech) > 0.8
    assert likeness(read(found.path, start=1, end=2)[0], whole[16000:32000]) > 0.98


@pytest.mark.parametrize(("name", "coding"), [("a.vox", "VOX_ADPCM"), ("a.gsm", "GSM610")])
def test_telephone_formats_without_ffmpeg(speech, tmp_path, name, coding, without_ffmpeg):
    narrow = soxr.resample(speech[:48000], 16000, 8000)
    (tmp_path / name).write_bytes(encoded(narrow, "RAW", coding, 8000))
    assert likeness(read(tmp_path / name)[0], speech[:48000]) > 0.85
    part = read(tmp_path / name, start=1.000125)[0]  # an odd sample, which is half a byte
    assert len(part) == pytest.approx(32000, abs=8)


def test_a_quiet_line_is_not_taken_for_mp3_nor_text_for_a_call(tmp_path):
    (tmp_path / "line.ulaw").write_bytes(b"\xff\xfb\x7e\xfe" * 2000)
    assert len(read(tmp_path / "line.ulaw")[0]) == 16000
    (tmp_path / "app.sln").write_text("\nMicrosoft Visual Studio Solution File\n", "utf-8-sig")
    with pytest.raises(InputError, match="is text"):
        read(tmp_path / "app.sln")


def test_no_sound_in_a_folder_is_skipped_in_silence(sample, tmp_path, caplog):
    for name in "talk.wav", "memo", "talk.wav.bak":
        shutil.copy(sample, tmp_path / name)
    (tmp_path / "call.g726").write_bytes(bytes(100))
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "notes.md").write_text("The free and wide world")
    assert [one.id for one in gather_inputs([tmp_path])] == ["talk"]
    assert "skipped 'call.g726', 'memo', 'talk.wav.bak', which" in caplog.text


@needs_ffmpeg
def test_a_playlist_does_not_open_other_files(sample, tmp_path):
    shutil.copy(sample, tmp_path / "other.wav")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="playlist"):
        read(tmp_path / "list.wav")


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("kind", ["MP3", "OGG"])
def test_joined_files_are_read_to_the_end(speech, kind, monkeypatch):
    data = encoded(speech, kind) + encoded(speech, kind)
    assert len(read(data)[0]) == pytest.approx(2 * len(speech), rel=0.03)
    monkeypatch.setenv("PATH", "")
    assert "the file goes on" in read(data)[1]


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("noise_first", [True, False])
def test_an_mp3_that_states_no_length(noise_first):
    parts = [np.random.default_rng(0).normal(0, 0.1, 16000), np.zeros(5 * 16000)]
    wav = encoded(np.concatenate(parts if noise_first else parts[::-1]), "WAV")
    command = ["ffmpeg", "-v", "error", "-i", "-", "-q:a", "2", "-f", "mp3", "-"]
    samples, warned = read(subprocess.run(command, input=wav, stdout=subprocess.PIPE).stdout)
    assert len(samples) == pytest.approx(6 * 16000, rel=0.03)
    assert warned == ""


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("kind", ["adts", "mpegts", "mp3"])
@pytest.mark.parametrize("layouts", [[(44100, 1), (16000, 1)], [(16000, 1), (48000, 2)]])
def test_streams_of_different_rates_end_to_end_keep_their_times(sample, speech, kind, layouts):
    if kind == "mpegts" and layouts[0] < layouts[1] and b"version 5." not in ffmpeg("-version"):
        pytest.skip("later versions of ffmpeg see gaps after a rise in the rate")
    codec = ["-c:a", "libmp3lame" if kind == "mp3" else "aac", "-f", kind, "-"]
    parts = [ffmpeg("-i", sample, "-ar", rate, "-ac", n, *codec) for rate, n in layouts]
    first, second = (read(part)[0] for part in parts)
    samples, warned = read(b"".join(parts))
    assert len(samples) == pytest.approx(len(first) + len(second), abs=2400)
    start = np.argmax(correlate(samples[len(first) // 2 :], second, "valid")) + len(first) // 2
    assert start == pytest.approx(len(first), abs=2400)
    assert warned == ""
    if kind == "adts":
        assert likeness(read(b"".join(parts), start=5, end=6)[0], samples[80000:96000]) > 0.99


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["late.ts", "late.mts", "late.mp4", "late.flv", "late.vob"])
def test_a_late_sound_track_keeps_the_clock_of_its_video(sample, speech, tmp_path, name):
    picture = ["-f", "lavfi", "-i", "color=size=16x16:rate=25:duration=5"]
    ffmpeg(*picture, "-itsoffset", 1, "-i", sample, "-ar", 44100, tmp_path / name)
    (found,) = gather_inputs([tmp_path])
    samples = np.pad(read(found.path)[0], (0, 8000))
    assert np.argmax(correlate(samples, speech, "valid")) == pytest.approx(16000, abs=800)
    part, warned = read(found.path, start=2.5, end=3.5)
    assert np.argmax(correlate(samples, part, "valid")) == pytest.approx(40000, abs=400)
    assert warned == ""


@pytest.mark.parametrize("name", ["talk.raw", "talk.PCM", "talk.ulaw", "talk.wav", "talk"])
def test_bare_samples_are_refused_with_the_way_to_give_their_rate(speech, tmp_path, name):
    (tmp_path / name).write_bytes((speech * 32767).astype("<i2").tobytes())
    with pytest.raises(InputError, match=r"no header.*--rate 16000"):
        read(tmp_path / name)
    (tmp_path / name).write_bytes(encoded(speech, "WAV"))
    assert_reads_as(tmp_path / name, speech)


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
@pytest.mark.parametrize("on_windows", [False, True])
def test_no_descriptor_stays_open(speech, tmp_path, monkeypatch, on_windows, without_ffmpeg):
    monkeypatch.setattr(sound_file, "_ON_WINDOWS", on_windows)
    if on_windows:
        monkeypatch.delattr(os, "dup")
    (tmp_path / "good.raw").write_bytes(encoded(speech, "FLAC"))
    (tmp_path / "bad.wav").write_bytes(bytes(5000))
    before = len(list(Path("/proc/self/fd").iterdir()))
    assert_reads_as(tmp_path / "good.raw", speech)
    assert_reads_as(encoded(speech, "WAV"), speech)
    with pytest.raises(InputError, match="not in an audio format"):
        read(tmp_path / "bad.wav")
    assert len(list(Path("/proc/self/fd").iterdir())) == before
    monkeypatch.undo()


def test_reading_audio_imports_nothing_heavy():
    code = "import sys, harpynet.audio.recording; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
