"""The settings of the front end, which every acoustic model carries with it.

A model only works on features made the way its training features were, so a setting that we
cannot honour is refused, never passed over. Defaults are those of CMU Sphinx.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.errors import InputError, OptionError
from harpynet.storage.files import PathLike, read_text

Streams = tuple[tuple[int, ...], ...]

_CHOICES = {"cosine_transform": ("legacy", "dct", "htk"), "vector_type": ("1s_c_d_dd", "s2_4x")}
_RANGES: dict[str, tuple[float, float]] = {
    "sample_rate": (1000, 192_000),
    "frame_rate": (10, 1000),
    "window_seconds": (0.002, 0.25),
    "pre_emphasis": (0, 1),
    "fft_size": (0, 65_536),
    "n_filters": (1, 256),
    "lower_hz": (0, 96_000),
    "upper_hz": (1, 96_000),
    "n_cepstra": (1, 256),
    "lifter": (0, 1000),
}


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    """How samples become feature vectors. The fields come in the order of the steps."""

    sample_rate: int = 16000
    pre_emphasis: float = 0.97
    frame_rate: int = 100
    window_seconds: float = 0.025625
    remove_dc: bool = False  # from each frame
    fft_size: int = 0  # 0 for the least power of two that holds a window
    n_filters: int = 40
    lower_hz: float = 133.33334
    upper_hz: float = 6855.4976
    round_filters: bool = True  # put their corners on FFT bins
    unit_area: bool = True  # else each filter peaks at 1
    double_bandwidth: bool = False
    remove_noise: bool = False
    cosine_transform: str = "legacy"
    n_cepstra: int = 13
    lifter: int = 0
    subtract_mean: bool = True
    normalise_variance: bool = False
    vector_type: str = "1s_c_d_dd"
    streams: Streams = ()  # the vector's columns in each stream; () for the type's own streams

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.name != "streams":
                _check_field(field.name, getattr(self, field.name), type(field.default))
        try:
            streams = tuple(tuple(stream) for stream in self.streams)  # JSON gives lists
        except TypeError:
            raise OptionError("streams must be lists of column numbers") from None
        object.__setattr__(self, "streams", streams)
        self._check_agreement()

    def _check_agreement(self) -> None:
        columns = [column for stream in self.streams for column in stream]
        width = 3 * self.n_cepstra
        rules = {
            "lower_hz must be under upper_hz": self.lower_hz < self.upper_hz,
            "upper_hz must be at most half of sample_rate": self.upper_hz <= self.sample_rate / 2,
            "n_cepstra must be at most n_filters": self.n_cepstra <= self.n_filters,
            "a window must be at least one frame long": self.window_length >= self.hop_length,
            "fft_size must be a power of two that holds a window": (
                self.fft_length.bit_count() == 1 and self.fft_length >= self.window_length
            ),
            "a mel filter is narrower than an FFT bin; use fewer filters": (
                np.diff(self.filter_corners, axis=0).min() > 0
            ),
            "s2_4x needs 13 cepstra, and has its own streams": (
                self.vector_type != "s2_4x" or (self.n_cepstra == 13 and not self.streams)
            ),
            f"each stream must list columns from 0 to {width - 1}, and none twice": (
                all(self.streams)
                and all(type(column) is int and 0 <= column < width for column in columns)
                and len(set(columns)) == len(columns)
            ),
        }
        for rule, kept in rules.items():
            if not kept:
                raise OptionError(rule)

    @property
    def window_length(self) -> int:
        """Samples in a frame."""
        return math.floor(self.window_seconds * self.sample_rate + 0.5)

    @property
    def hop_length(self) -> int:
        """Samples from the start of one frame to the start of the next."""
        return math.floor(self.sample_rate / self.frame_rate + 0.5)

    @property
    def fft_length(self) -> int:
        """Points in a frame's Fourier transform."""
        return self.fft_size or 1 << (self.window_length - 1).bit_length()

    @property
    def bin_hz(self) -> float:
        return self.sample_rate / self.fft_length

    @property
    def filter_corners(self) -> Float64Array:
        """(3, filters, 1) the left, centre and right of each mel filter, in Hz."""
        lowest, highest = 2595 * np.log10(1 + np.array([self.lower_hz, self.upper_hz]) / 700)
        spacing = (highest - lowest) / (self.n_filters + 1)
        centres = lowest + spacing * np.arange(1, self.n_filters + 1)[:, None]
        reach = 2 * spacing if self.double_bandwidth else spacing
        corners = 700 * (10 ** (np.array([centres - reach, centres, centres + reach]) / 2595) - 1)
        if self.round_filters:
            return np.floor(corners / self.bin_hz + 0.5) * self.bin_hz
        return corners

    def to_dict(self) -> dict[str, Any]:
        """The settings, ready for `json.dumps`."""
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "FrontEnd":
        """The inverse of `to_dict`."""
        if unknown := settings.keys() - {field.name for field in dataclasses.fields(cls)}:
            raise OptionError(f"the front end has no setting {min(unknown)!r}")
        return cls(**settings)


def _check_field(name: str, value: Any, kind: type) -> None:
    if type(value) not in ((int, float) if kind is float else (kind,)):
        raise OptionError(f"{name} must be of type {kind.__name__}, not {value!r}")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise OptionError(f"{name} must be one of {', '.join(_CHOICES[name])}, not {value!r}")
    if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
        raise OptionError("{} must be from {} to {}, not {}".format(name, *_RANGES[name], value))


def _whole(text: str) -> int:
    if not float(text).is_integer():  # "16000.0" is common
        raise ValueError
    return int(float(text))


def _streams(text: str) -> Streams:
    """Parse "0-12/13-25/26,27-38"."""

    def columns(part: str) -> range:
        first, last = map(int, part.split("-") if "-" in part else (part, part))
        if not first <= last < 1000:
            raise ValueError
        return range(first, last + 1)

    return tuple(
        tuple(column for part in stream.split(",") for column in columns(part))
        for stream in text.split("/")
    )


_flag = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}.__getitem__
_cmn = {"batch": True, "current": True, "live": True, "prior": True, "none": False}.__getitem__

_SPHINX_NAMES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "-samprate": ("sample_rate", _whole),
    "-alpha": ("pre_emphasis", float),
    "-frate": ("frame_rate", _whole),
    "-wlen": ("window_seconds", float),
    "-remove_dc": ("remove_dc", _flag),
    "-nfft": ("fft_size", _whole),
    "-nfilt": ("n_filters", _whole),
    "-lowerf": ("lower_hz", float),
    "-upperf": ("upper_hz", float),
    "-round_filters": ("round_filters", _flag),
    "-unit_area": ("unit_area", _flag),
    "-doublebw": ("double_bandwidth", _flag),
    "-remove_noise": ("remove_noise", _flag),
    "-transform": ("cosine_transform", str),
    "-ncep": ("n_cepstra", _whole),
    "-ceplen": ("n_cepstra", _whole),
    "-lifter": ("lifter", _whole),
    "-cmn": ("subtract_mean", _cmn),
    "-varnorm": ("normalise_variance", _flag),
    "-feat": ("vector_type", str),
    "-svspec": ("streams", _streams),
}
# Labels, random dither, and hints for Sphinx's own live mean and silence detector.
_IGNORED = {"-model", "-dither", "-seed", "-cmninit", "-agcthresh", "-remove_silence", "-verbose"}
_IGNORED |= {"-input_endian", "-vad_threshold", "-vad_prespeech", "-vad_postspeech"}
# Steps that we lack, with the value that turns each off.
_TURNED_OFF = {("-agc", "none"), ("-logspec", "no"), ("-smoothspec", "no"), ("-ldadim", "0")}


def read_feat_params(path: PathLike) -> FrontEnd:
    """The front end of a CMU Sphinx model, from the `-name value` pairs of its feat.params."""
    words = (
        (number, word)
        for number, line in enumerate(read_text(path).lower().splitlines(), start=1)
        for word in line.partition("#")[0].split()
    )
    settings: dict[str, Any] = {}
    for number, name in words:
        place = f"{path}:{number}"
        _, text = next(words, (0, ""))
        if not name.startswith("-") or not text:
            raise InputError(f"{place}: expected a pair such as '-nfilt 25', not {name[:40]!r}")
        if name in _IGNORED or (name, text) in _TURNED_OFF:
            continue
        if name not in _SPHINX_NAMES:
            raise InputError(f"{place}: '{name} {text}' is not supported; use another model")
        field, parse = _SPHINX_NAMES[name]
        try:
            value = parse(text)
        except (KeyError, ValueError):
            raise InputError(f"{place}: {text!r} is not a valid value for {name}") from None
        if field in settings and settings[field] != value:
            raise InputError(f"{place}: {name} contradicts an earlier line; keep one of them")
        settings[field] = value
    if not settings:
        raise InputError(f"{path}: gives no settings; copy it again from the model")
    try:
        return FrontEnd(**settings)
    except OptionError as error:
        raise InputError(f"{path}: {error}") from None
