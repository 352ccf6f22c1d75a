"""Measures accuracy. Run it in a clone.

The model is en-us unless a heading below names another. The parts for training make their
own. `hybrid` and the parts for Whisper and CTC need the `neural` extra, and `home_assistant` the
`test` extra.
"""

from pathlib import Path

from common.options import positive
from common.parts import Part, parts_parser, run_parts

GROUPS = {
    "Words and orders, which run if no PART is named": [
        Part("words", "accuracy.recognition:words", "word errors on each test set"),
        Part("orders", "accuracy.recognition:orders", "orders right, clean and in noise"),
        Part("rejection", "accuracy.recognition:rejection", "speech and noise outside a grammar"),
        Part("long", "accuracy.recognition:long", "word errors in one long recording"),
        Part("live", "accuracy.recognition:live", "words and orders when they are streamed"),
        Part("alternatives", "accuracy.recognition:alternatives", "word errors of the best of ten"),
        Part("hotwords", "accuracy.recognition:hotwords", "word errors with and without hotwords"),
    ],
    "The same page (granite)": [
        Part("granite_words", "accuracy.granite:words", "word errors, beside greedy decoding"),
        Part("granite_commands", "accuracy.granite:commands", "orders, digits and phrase lists"),
        Part("live_joined", "accuracy.live:joined", "a long recording, streamed and as a file"),
        Part("live_pauses", "accuracy.live:pauses", "full stops at pauses in mid-sentence"),
        Part("live_partials", "accuracy.live:partial_words", "partial words that the final change"),
        Part("granite_sounds", "accuracy.granite:sounds", "sounds that are taken for words"),
        Part("conversations", "accuracy.speakers:conversations", "speakers, in made-up turns"),
        Part("meetings", "accuracy.speakers:meetings", "speakers; needs pyannote.metrics"),
    ],
    "Voice control": [
        Part("wake_words", "accuracy.voice:wake_words", "misses and false alarms, in files"),
        Part("wake_words_live", "accuracy.voice:wake_words_live", "misses and false alarms, live"),
        Part("other_phrases", "accuracy.voice:other_phrases", "spotting phrases of read speech"),
        Part("waking", "accuracy.voice:waking", "orders with and without their wake word"),
        Part("talker", "accuracy.voice:talker", "orders right under another talker"),
        Part("near_misses", "accuracy.voice:near_misses", "orders taken that the grammar lacks"),
        Part("run_on", "accuracy.voice:run_on", "commands taken though other words run into them"),
        Part("ranges", "accuracy.voice:ranges", "numbers taken from outside a range"),
        Part("noises", "accuracy.voice:noises", "sounds that are taken for one-word commands"),
        Part("free_text", "accuracy.voice:free_text", "word errors of dictation within a grammar"),
        Part("latency", "accuracy.voice:latency", "live commands right, and the audio waited for"),
        Part("home_assistant", "accuracy.voice:home_assistant", "intents that agree with hassil's"),
    ],
    "Aligning": [
        Part("gaps", "accuracy.alignment:gaps", "word times when text is left out or added"),
        Part("doubts", "accuracy.alignment:doubts", "replaced words that get a low confidence"),
    ],
    "Training, in word errors": [
        Part("an4", "accuracy.training:an4", "a GMM trained on an4-train"),
        Part("hybrid", "accuracy.training:hybrid", "a hybrid trained on an4-train"),
        Part("held_back", "accuracy.training:held_back", "a GMM on held-back speakers of that set"),
        Part("adapted", "accuracy.training:adapted", "en-us adapted on an4-train"),
        Part("voice", "accuracy.training:voice", "en-us adapted to one voice at a time"),
        Part("speakers", "accuracy.training:speakers", "en-us with --adapt, on libri-dev"),
        Part("digits", "accuracy.training:digits", "each speaker, with a GMM trained on the rest"),
    ],
    "CTC models (facebook/wav2vec2-base-960h)": [
        Part("ctc_words", "accuracy.ctc:words", "word errors, beside greedy decoding"),
        Part("ctc_orders", "accuracy.ctc:orders", "orders right, clean and in noise"),
    ],
    "Whisper (openai/whisper-tiny)": [
        Part("whisper_rankings", "accuracy.whisper_rankings:rankings", "errors under each ranking"),
    ],
    "Lexicons": [
        Part("spelling", "accuracy.spelling:spelling", "guessed pronunciations; reads no DATA"),
    ],
}


def main():
    parser = parts_parser(__doc__, GROUPS)
    add = parser.add_argument_group("options of some parts").add_argument
    add("--set", help="to align or to rank (libri-dev); whisper_rankings also has noise and joined")
    add("--seed", type=int, help="chooses conversations, or the words that are altered or held out")
    add("-j", "--jobs", type=positive, help="threads for training (every core)")
    add("--default-only", action="store_true", default=None, help="only Whisper's default ranking")
    add("--lexicon", type=Path, help="for spelling (the en-us dictionary)")
    run_parts(parser, GROUPS)


if __name__ == "__main__":
    main()
