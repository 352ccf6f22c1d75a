"""Praat's TextGrid, in its long text form: a tier of words and, after alignment, one of phones."""

from collections.abc import Iterable

from harpynet.output.layout import channel_name, words_by_channel
from harpynet.results.result import Result

Interval = tuple[int, int, str]  # start and end in milliseconds, and the label


def textgrid_document(result: Result) -> str:
    tiers = {}
    for channel, words in words_by_channel(result).items():
        name = f"{channel_name(channel)} - words" if channel else "words"
        tiers[name] = _intervals((w.start, w.end, w.written or w.word) for w in words)
    if phones := [phone for word in result.words for phone in word.phones]:
        tiers["phones"] = _intervals((phone.start, phone.end, phone.phone) for phone in phones)
    ends = [tier[-1][1] for tier in tiers.values() if tier]
    end = max([1, round(1000 * (result.start + result.duration)), *ends])
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_bounds(0, end, 0)]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, tier) in enumerate(tiers.items(), 1):
        if (last := tier[-1][1] if tier else 0) < end:
            tier.append((last, end, ""))
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f'        name = "{name}"',
            *_bounds(0, end, 8),
            f"        intervals: size = {len(tier)}",
        ]
        for index, (first, last, label) in enumerate(tier, 1):
            quoted = " ".join(label.split()).replace('"', '""')
            lines += [f"        intervals [{index}]:", *_bounds(first, last, 12)]
            lines.append(f'            text = "{quoted}"')
    return "\n".join(lines) + "\n"


def _intervals(spans: Iterable[tuple[float, float, str]]) -> list[Interval]:
    """Praat wants a tier to have no gap, no overlap and no interval of zero length."""
    intervals: list[Interval] = []
    now = 0
    for start, end, label in spans:
        first = max(now, round(1000 * start))
        if first > now:
            intervals.append((now, first, ""))
        now = max(first + 1, round(1000 * end))
        intervals.append((first, now, label))
    return intervals


def _bounds(start: int, end: int, indent: int) -> list[str]:
    return [f"{'':{indent}}xmin = {start / 1000}", f"{'':{indent}}xmax = {end / 1000}"]
