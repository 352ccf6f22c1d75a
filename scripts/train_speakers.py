"""Finds the projection by which Granite tells voices apart. docs/speakers.md names the corpora.

    python scripts/train_speakers.py --librispeech LibriSpeech/train-clean-100 \\
        --common-voice cv-corpus/en --speechocean speechocean762 --work scenes

A scene takes about a second, and 3 MB of the work folder. Run it again to resume it.
"""

import functools
from pathlib import Path

from rich.progress import track

import harpynet
from common.options import positive, script_parser
from harpynet.models.ctc.granite.embeddings import PROJECTION
from harpynet.models.quantising import quantised
from harpynet.storage.archive import read_arrays, write_arrays
from speaker_recipe.discriminants import projection
from speaker_recipe.scenes import Scene, scene, speakers_of


def main() -> None:
    parser = script_parser(__doc__)
    add = functools.partial(parser.add_argument, type=Path, metavar="FOLDER", required=True)
    add("--librispeech", action="append", help="a part of it; repeatable")
    add("--common-voice")
    add("--speechocean")
    add("--work", help="keeps the scenes")
    parser.add_argument("--scenes", type=positive, default=1000, help="how many to make")
    parser.add_argument("-o", "--output", type=Path, default=PROJECTION)
    options = parser.parse_args()

    speakers = speakers_of(options.librispeech, options.common_voice, options.speechocean)
    network = harpynet.load_model("granite-fast").network
    options.work.mkdir(parents=True, exist_ok=True)
    paths = [options.work / f"{seed}.npz" for seed in range(options.scenes)]
    for seed, path in enumerate(track(paths, f"scenes of {len(speakers)} speakers")):
        if not path.exists():
            write_arrays(path, scene(network, speakers, seed)._asdict())

    exact, mean = projection(lambda: (Scene(**read_arrays(path)) for path in paths))
    weights, scales = quantised(exact, limit=127)
    arrays = {"weights": weights, "scales": scales, "offset": -mean @ (weights * scales)}
    write_arrays(options.output, arrays, compress=True)


if __name__ == "__main__":
    main()
