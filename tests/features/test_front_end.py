import json
import random

import pytest

from harpynet.errors import InputError, OptionError
from harpynet.features.front_end import FrontEnd, read_feat_params

TEXT = "-nfilt 25\n-transform dct\n-svspec 0-2,5/3-4\n-cmn none\n-varnorm yes\n-dither yes\n"
EXPECTED = FrontEnd(
    n_filters=25,
    cosine_transform="dct",
    streams=((0, 1, 2, 5), (3, 4)),
    subtract_mean=False,
    normalise_variance=True,
)


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "feat.params"
        path.write_bytes(text.encode())
        return read_feat_params(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.upper(),
        "\ufeff" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace("\n", "\t"),
        "# a model\n" + TEXT + "-samprate 16000.0 -agc none -nfilt 25",
    ],
)
def test_reading(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-nfilt 25\n-agc max", r"feat.params:2: '-agc max' is not supported"),
        ("-warp_params 1.1", "-warp_params"),
        ("-feat s3_1x39", "s3_1x39"),
        ("-nfilt", "expected a pair"),
        ("", "no settings"),
        ("-nfilt many", "not a valid value for -nfilt"),
        ("-nfilt 25 -nfilt 26", "contradicts"),
        ("-samprate 8000", "half of sample_rate"),
        ("-lowerf nan", "lower_hz"),
        ("-nfft 500", "power of two"),
        ("-svspec 0-39", "from 0 to 38"),
        ("-svspec 0-99999999999", "not a valid value"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.slow
def test_random_values_are_read_or_refused(read):
    names = ["-samprate", "-frate", "-wlen", "-nfft", "-ncep", "-svspec", "-cmn", "-lowerf"]
    values = ["0", "-1", "inf", "nan", "1e400", "0.01", "13", "1-", "/", "1000", "no"]
    pick = random.Random(0).choice
    for _ in range(300):
        try:
            front_end = read(f"{pick(names)} {pick(values)} {pick(names)} {pick(values)}")
        except InputError:
            continue
        assert 0 < front_end.hop_length <= front_end.window_length <= front_end.fft_length


def test_json_round_trip():
    restored = FrontEnd.from_dict(json.loads(json.dumps(EXPECTED.to_dict())))
    assert restored == EXPECTED
    assert hash(restored) == hash(EXPECTED)


@pytest.mark.parametrize("settings", [{"colour": 1}, {"n_filters": "25"}, {"streams": [1]}])
def test_bad_settings(settings):
    with pytest.raises(OptionError):
        FrontEnd.from_dict(settings)
