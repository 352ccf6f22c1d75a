"""Tells audio by a file's first bytes, or by its name. Bare samples have no signature."""

import re
from typing import NamedTuple

OPENING_BYTES = 4096  # enough to tell by

_SIGNATURES = {
    "AVI": rb"RIFF....AVI ",
    "WAV": rb"RIF[FX]|RF64|BW64|riff\x2e\x91",
    "FLAC": rb"fLaC",
    "Ogg": rb"OggS",
    "AIFF": rb"FORM....AIF",
    "AU": rb"\.snd",
    "CAF": rb"caff",
    "SPHERE": rb"NIST_1A",
    "AMR": rb"#!AMR",
    "iLBC": rb"#!iLBC",
    "WavPack": rb"wvpk",
    "MP4": rb"\0...(ftyp|styp|moov|wide|free)|....mdat",
    "WebM or Matroska": rb"\x1a\x45\xdf\xa3",
    "FLV": rb"FLV\x01",
    "WMA or WMV": rb"\x30\x26\xb2\x75",
    "MXF": rb"\x06\x0e\x2b\x34",
    "RealMedia": rb"\.RMF",
    "MPEG-PS": rb"\0\0\x01\xba.{8,10}\0\0\x01",
    # Packets of 188 or 192 bytes. They are numbered, so unlike a tone's periods they differ.
    "MPEG-TS": rb".{0,191}G(...)(.{184}G(?!\1)(.{187}G){8}|.{188}G(?!\1)(.{191}G){8})",
    # A frame's header could be two samples, so three frames must have it. Its third byte varies.
    "MP3 or AAC": rb"ID3[\2-\4]\0|(\xff[\xe2-\xe5\xf0-\xf5\xf8-\xfd])[\x10-\xef]"
    rb"(.{9,1800}\1[\x10-\xef]){2}",
    "AC-3": rb"\x0b\x77.{60,3840}\x0b\x77",
}


# These are told by a few bytes that recur, as those of a quiet telephone line may too.
_BY_FRAMES = ("MPEG-TS", "MP3 or AAC", "AC-3")


def has_header(opening: bytes) -> bool:
    return opening.startswith(b"ID3") or format_named_by(opening) not in (None, *_BY_FRAMES)


def format_named_by(opening: bytes) -> str | None:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, opening[:OPENING_BYTES], re.DOTALL):
            return name
    return None


# ── The endings, in lower case, that mark a file in a folder as a recording ───────────────────────

_LIBSNDFILE = ".aif .aifc .aiff .au .caf .flac .mp2 .mp3 .nist .oga .ogg .opus .rf64 .sph .w64 .wav"
_LIBSNDFILE_RARE = ".bwf .mpa .mpga .snd .voc .wav49 .wave"
_FFMPEG_AUDIO = ".3ga .aac .ac3 .amr .ape .m4a .m4b .mka .shn .spx .weba .wma .wv"
_FFMPEG_RARE = ".adts .awb .dss .dts .c2 .eac3 .ec3 .ilbc .lbc .m4r .mpc .qcp .tta"
_FFMPEG_VIDEO = ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .ogv .webm .wmv"
_FFMPEG_RARE_VIDEO = ".3g2 .3gpp .asf .f4v .m2t .mts .mxf .qt .rm .rmvb .ts .vob"


class Bare(NamedTuple):
    """A telephone format. It is mono and has no header, so its suffix must say the rest."""

    coding: str  # libsndfile's name in capitals, or else ffmpeg's
    rate: int = 8000


_TELEPHONE = {
    ".ul .ulaw .ulw .mu .mulaw .pcmu .g711u": Bare("ULAW"),
    ".al .alaw .alw .pcma .g711a": Bare("ALAW"),
    ".gsm": Bare("GSM610"),
    ".vox": Bare("VOX_ADPCM"),
    ".sln .slin .sln8": Bare("PCM_16"),
    ".sln44": Bare("PCM_16", 44100),
    **{f".sln{khz}": Bare("PCM_16", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".g722 .722": Bare("g722", 16000),
    ".g723 .g723_1 .g7231": Bare("g723_1"),
    ".g729": Bare("g729"),
}
TELEPHONE_SUFFIXES = {one: bare for names, bare in _TELEPHONE.items() for one in names.split()}

AUDIO_SUFFIXES = frozenset(
    f"{_LIBSNDFILE} {_LIBSNDFILE_RARE} {_FFMPEG_AUDIO} {_FFMPEG_RARE} "
    f"{_FFMPEG_VIDEO} {_FFMPEG_RARE_VIDEO}".split()
).union(TELEPHONE_SUFFIXES)

# Bare samples: nothing in such a file gives their rate or their coding.
_HEADERLESS = ".f32 .f32le .pcm .raw .s16 .s16le .sw"
HEADERLESS_SUFFIXES = frozenset(_HEADERLESS.split())
HOW_TO_GIVE_THE_RATE = (
    "for 16-bit mono, run `harpynet listen --rate 16000 < FILE`, "
    "or add a header with `ffmpeg -f s16le -ar 16000 -i FILE out.wav`"
)

# Sound that no decoder here reads by itself, such as G.726, whose packing of bits varies.
_OTHER_SOUND = (
    ".aa .aax .adpcm .ds2 .dsf .dvf .evrc .evs .g711 .g719 .g721 .g726 .g726-16 .g726-24 .g726-32 "
    ".g726-40 .g728 .m4p .msv .ra .sbc .silk .siren7 .siren14 .slk .tak"
)
# These are never looked into. Some pictures begin as sound does, and transcripts are many.
_NO_SOUND = ".avif .cr3 .heic .heif .jpeg .jpg .json .lab .png .srt .textgrid .txt .vtt .webp"
OTHER_SOUND_SUFFIXES = frozenset(_OTHER_SOUND.split())
SOUNDLESS_SUFFIXES = frozenset(_NO_SOUND.split())
