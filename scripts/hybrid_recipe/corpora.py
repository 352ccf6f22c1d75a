"""Reads the corpora of en-us-hybrid from their folders, as their makers publish them."""

import csv
import dataclasses
from pathlib import Path

from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance


def librispeech(folder: Path) -> list[Utterance]:
    """A part such as train-clean-5, or loose files of one, which then have no transcripts."""
    return [
        dataclasses.replace(one, id=(stem := Path(one.path).stem), speaker=stem.split("-")[0])
        for one in read_set(folder)
    ]


def common_voice(folder: Path) -> list[Utterance]:
    """Every clip. Only the sentences that listeners have validated are trusted."""
    with (folder / "validated.tsv").open(encoding="utf-8", newline="") as file:
        table = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        known = {row["path"]: (row["sentence"], row["client_id"][:16]) for row in table}
    return [
        Utterance(clip.stem, str(clip), *known.get(clip.name, (None, None)))
        for clip in sorted((folder / "clips").glob("*.mp3"))
    ]


def speechocean(folder: Path) -> list[Utterance]:
    """The training half of speechocean762, whose paths start from the corpus's own folder."""

    def table(name: str) -> dict[str, str]:
        lines = (folder / "train" / name).read_text(encoding="utf-8").splitlines()
        return dict(line.split(maxsplit=1) for line in lines)

    texts, speakers = table("text"), table("utt2spk")
    return [
        Utterance(key, str(folder / path), texts[key], f"speechocean-{speakers[key]}")
        for key, path in table("wav.scp").items()
    ]
