"""Wake words and commands, for docs/accuracy.md."""

import json
import random
import tempfile
from pathlib import Path

import hassil
import numpy as np

from common import speech_sets as sets
from common.speech_sets import CHUNK, RATE, Clip, accepted
from common.voice_bench import Bench, home_lists, home_sentences
from harpynet import Grammar, read_grammar
from harpynet.text.words import split_words

SENSITIVITIES = 0.2, 0.5, 0.8
LEFT_OUT = ("americano", "cappuccino", "mocha"), ("coffee", "espresso", "latte")
KEPT = {"whole": slice(None), "less the first two": slice(2, None), "less the last two": slice(-2)}


def whole(recognizer, clips):
    return [recognizer.transcribe(clip.samples, RATE) for clip in clips]


def heard_live(recognizer, samples):
    """Each utterance, with the seconds that had been fed when it came."""
    with recognizer.stream(RATE) as stream:
        for start in range(0, len(samples), CHUNK):
            seconds = stream.feed(samples[start : start + CHUNK]).duration
            yield from ((seconds, one) for one in stream.take_utterances())
        yield from ((np.inf, one) for one in stream.finish().utterances)


def live(recognizer, clips):
    """An assistant acts on each utterance as it comes, so these are never joined."""
    return [[one for _, one in heard_live(recognizer, clip.samples)] for clip in clips]


def parts_of(results):
    return [result.utterances for result in results]


def right(clips, utterances):
    """The share of the clips that gave their order, and no other."""
    taken = [[one for one in found if one.words] for found in utterances]
    return np.mean(
        [
            len(found) == 1 and sets.is_right(clip, found[0].text, found[0].slots)
            for clip, found in zip(clips, taken, strict=True)
        ]
    )


def behind(firsts, clips):
    return [
        Clip(clip.utterance, np.append(firsts[index % len(firsts)].samples, clip.samples))
        for index, clip in enumerate(clips)
    ]


def hits_in(utterances):
    return [[hit for one in found for hit in one.hits] for found in utterances]


def missed(clips, hits, phrases, sensitivity):
    sure = [{h.keyword for h in found if h.confidence >= 1 - sensitivity} for found in hits]
    pairs = zip(clips, sure, strict=True)
    return np.mean([p not in found for c, found in pairs for p in phrases if sets.says(c, p)])


def false_alarms(clips, hits, phrases, sensitivity):
    count = sum(
        hit.confidence >= 1 - sensitivity and not sets.says(clip, hit.keyword)
        for clip, found in zip(clips, hits, strict=True)
        for hit in found
    )
    return f"{count} false alarms in {len(phrases) * sets.hours(clips):.1f} keyword-hours"


def spotted(bench, how):
    phrases, clean = sets.WAKE_WORDS, bench.load("wake-dev")
    spotter = bench.recognizer(keywords=phrases, sensitivity=max(SENSITIVITIES))
    other = [clip for name in [*sets.READ_SETS, "coffee-dev"] for clip in bench.load(name)]
    noisy = sets.in_kitchen_noise(bench.data, clean, [10])
    in_clean, in_noisy, in_other = (hits_in(how(spotter, c)) for c in (clean, noisy, other))
    for level in SENSITIVITIES:
        yield (
            f"sensitivity {level}: wake-dev missed {missed(clean, in_clean, phrases, level):.1%}, "
            f"in noise {missed(noisy, in_noisy, phrases, level):.1%}; "
            + false_alarms(other, in_other, phrases, level)
        )


def wake_words(data, model="en-us", step=1):
    yield from spotted(Bench(data, model, step), lambda *given: parts_of(whole(*given)))


def wake_words_live(data, model="en-us", step=1):
    yield from spotted(Bench(data, model, step), live)


def other_phrases(data, model="en-us", step=1):
    """Not those that fit_keywords.py uses."""
    bench = Bench(data, model, step)
    clips = bench.load("libri-dev")
    fitted = sets.cut_phrases([c for n in sets.READ_SETS for c in bench.load(n)], 300, seed=0)
    phrases = [phrase for phrase in sets.cut_phrases(clips, 130, seed=1) if phrase not in fitted]
    spotter = bench.recognizer(keywords=phrases, sensitivity=max(SENSITIVITIES))
    hits = hits_in(parts_of(whole(spotter, clips)))
    for level in SENSITIVITIES:
        yield (
            f"sensitivity {level}: {len(phrases)} phrases of libri-dev missed "
            f"{missed(clips, hits, phrases, level):.1%}; "
            + false_alarms(clips, hits, phrases, level)
        )


def waking(data, model="en-us", step=1):
    bench = Bench(data, model, step)
    calls = [clip for clip in sets.load(data, "wake-dev") if sets.says(clip, "computer")]
    recognizer = bench.recognizer(grammar=bench.coffee, wake=["computer"])
    woken = behind(calls, orders := bench.load("coffee-dev"))
    yield f'behind "computer": {right(woken, parts_of(whole(recognizer, woken))):.1%} right'
    yield f"without it: {accepted(whole(recognizer, orders)):.1%} taken"


def talker(data, model="en-us", step=1):
    bench = Bench(data, model, step)
    recognizer = bench.recognizer(grammar=bench.coffee)
    clips = sets.under_a_talker(data, bench.load("coffee-dev"))
    yield f"under a talker, files: {right(clips, parts_of(whole(recognizer, clips))):.1%} right"
    yield f"under a talker, live: {right(clips, live(recognizer, clips)):.1%} right"


def near_misses(data, model="en-us", step=1):
    bench = Bench(data, model, step)
    clips = bench.load("coffee-dev")
    results = whole(bench.recognizer(grammar=bench.coffee), clips)
    yield f"coffee-dev: {right(clips, parts_of(results)):.1%} right"
    for drinks in LEFT_OUT:
        with tempfile.TemporaryDirectory() as folder:
            grammar = sets.coffee_without(data, Path(folder), *drinks)
            orders = [clip for clip in clips if sets.drink_of(clip) in drinks]
            share = accepted(whole(bench.recognizer(grammar=grammar), orders))
        yield f"without {', '.join(drinks)}: {share:.1%} of their {len(orders)} orders accepted"


def run_on(data, model="en-us", step=1):
    """Sentences of 5 to 12 words, under a list of themselves with and without their ends."""
    bench = Bench(data, model, step)
    read = sets.load(data, "libri-dev") + sets.load(data, "voice-dev")
    clips = [clip for clip in read if 5 <= len(split_words(clip.utterance.text)) <= 12][::step]
    for name, kept in KEPT.items():
        phrases = [" ".join(split_words(clip.utterance.text)[kept]) for clip in clips]
        recognizer = bench.recognizer(grammar=Grammar.from_phrases(phrases))
        streamed = np.mean([any(one.words for one in found) for found in live(recognizer, clips)])
        share = accepted(whole(recognizer, clips))
        yield f"{len(clips)} sentences, listed {name}: {share:.1%} accepted, {streamed:.1%} live"


def ranges(data, model="en-us", step=1):
    bench = Bench(data, model, step)
    grammar = Grammar.from_text("#JSGF V1.0; grammar g; public <g> = (0..4);")
    recognizer, clips = bench.recognizer(grammar=grammar), bench.load("digits-test")
    inside = [clip for clip in clips if grammar.accepts(clip.utterance.text)]
    outside = [clip for clip in clips if not grammar.accepts(clip.utterance.text)]
    yield f"five to nine under (0..4): {accepted(whole(recognizer, outside)):.1%} accepted"
    yield f"zero to four: {right(inside, parts_of(whole(recognizer, inside))):.1%} right"


def noises(data, model="en-us", step=1):
    bench = Bench(data, model, step)
    recognizer = bench.recognizer(grammar=data / "grammars" / "commands.jsgf")
    kitchen = sets.kitchen_clips(data)[::step]
    for name, clips in ("kitchen noise", kitchen), ("sounds-dev", bench.load("sounds-dev")):
        yield f"{name}: {accepted(whole(recognizer, clips)):.1%} of {len(clips)} clips accepted"


def free_text(data, model="en-us", step=1):
    bench = Bench(data, model, step)
    clips = bench.load("libri-dev")
    words = [clip for clip in sets.load(data, "commands-dev") if sets.says(clip, "go")]
    grammar = Grammar.from_text("#JSGF V1.0; grammar g; public <g> = go <DICTATION> {text};")
    results = whole(bench.recognizer(grammar=grammar), behind(words, clips))
    plain = sets.wer(clips, [result.text for result in whole(bench.recognizer(), clips)])
    rate = sets.wer(clips, [result.slots.get("text", "") for result in results])
    yield f'libri-dev behind "go": WER {rate:.2%}, and {plain:.2%} as plain dictation'


def latency(data, model="en-us", step=1):
    """On the audio's clock, from the last word's end in the file to the chunk that gave the
    result. The processor's time for that chunk comes on top."""
    bench = Bench(data, model, step)
    quiet = np.random.default_rng(0).normal(0, 3e-4, 2 * RATE).astype(np.float32)
    for name, path in ("coffee-dev", "coffee.jsgf"), ("commands-dev", "commands.jsgf"):
        recognizer = bench.recognizer(grammar=data / "grammars" / path)
        clips, waits, heard = bench.load(name), [], []
        for clip, result in zip(clips, whole(recognizer, clips), strict=True):
            timed = [*heard_live(recognizer, np.append(clip.samples, quiet))]
            heard.append([one for _, one in timed])
            if result.words and (times := [seconds for seconds, one in timed if one.words]):
                waits.append(times[-1] - result.words[-1].end)
        yield f"{name}, live: {right(clips, heard):.1%} right, median wait {np.median(waits):.2f} s"


def home_assistant(data, model="en-us", step=1):
    domains, given = home_lists(Bench(data, model, step).recognizer())
    for language in "en", "de", "es", "fr":
        yield f"{language}: {agreement(home_sentences(language), domains, given, 300 // step)}"


def agreement(path, domains, given, count):
    grammar = read_grammar(path, given)
    named = [(name, name, {"domain": domain}) for domain, own in domains.items() for name in own]
    slots = {key: hassil.TextSlotList.from_strings(given[key]) for key in ("area", "floor")}
    slots["name"] = hassil.TextSlotList.from_tuples(named)
    intents, rng, agreed = (
        hassil.Intents.from_dict(json.loads(path.read_bytes())),
        random.Random(0),
        [],
    )
    for text in (grammar.sample(rng) for _ in range(count)):
        if found := hassil.recognize_best(text, intents, slots, intent_context={"area": "-"}):
            values = {key: one.value for key, one in found.entities.items() if one.value != "-"}
            parse = grammar.match(text)
            agreed.append((parse.intent, parse.values) == (found.intent.name, values))
    return f"hassil matches {len(agreed)} of {count}, and intent and values agree on {sum(agreed)}"
