"""Names a file's format from its first bytes. Bare samples have no signature."""

import re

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
