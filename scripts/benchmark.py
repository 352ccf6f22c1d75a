"""Measures speed and memory, beside the peers. Run it in a clone, on an idle Linux machine.

`--step N` takes every Nth utterance: at 6, the headlines take about a quarter of an hour.
The parts of docs/performance.md choose their own models. `--model` is for the others.

`trade_off` and the parts for Whisper and CTC need the `neural` extra. `cores`, `utterance`, `dask`
and `listen` need the `dask` extra, and `scoring`, `home_assistant` and the server's the `test` one.
The peers come from:

    pip install transcribe-cpp faster-whisper matplotlib kenlm flashlight-text pygtrie
    pip install --no-deps pyctcdecode
    hf download vladers/granite-speech-5.0-470m-turboctc-GGUF --include "*Q8_0.gguf"
"""

from common.options import positive
from common.parts import Part, parts_parser, run_parts


def on_one_thread(*parts):
    return [part._replace(one_thread=True) for part in parts]


GROUPS = {
    "The headlines of docs/performance.md, which run if no PART is named": on_one_thread(
        Part("granite", "speed.granite:peers", "Granite beside transcribe.cpp and transformers"),
        Part("dictation", "speed.decoding:dictation", "both models beside PocketSphinx"),
        Part("processes", "speed.decoding:processes", "the same for en-us, start-up included"),
        Part("whisper", "speed.decoding:whisper", "the hybrid beside faster-whisper"),
        Part("commands", "speed.decoding:commands", "orders under a grammar, beside PocketSphinx"),
        Part("ctc", "speed.decoding:ctc", "CtcDecoder.decode beside pyctcdecode"),
        Part("partial", "speed.live:partial", "`listen --partial` beside `transcribe`"),
        Part("cores", "speed.cores:cores", "two threads beside one"),
        Part("utterance", "speed.cores:utterance", "the same on 10 s, with the model loaded"),
        Part("dask", "speed.cores:dask", "two workers beside two threads, and a worker's loss"),
    ),
    "The rest of that page": on_one_thread(
        Part("stages", "speed.stages:stages", "each stage's time, and its limit"),
        Part("vocabulary", "speed.decoding:vocabulary", "time and errors over vocabulary size"),
        Part("trade_off", "speed.trade_off:trade_off", "errors against time; redraws the picture"),
        Part("live", "speed.live:live", "a stream's cost, and its slowest chunk"),
        Part("listen", "speed.live:listen", "Granite's `listen --partial`: its cost and memory"),
        Part("final", "speed.live:final", "from the end of a 5 s utterance to Granite's words"),
        Part("feed", "speed.live:feed", "the slowest `feed`, in speech that never pauses"),
        Part("first", "speed.processes:first", "a run with no cache, beside the next"),
        Part("start", "speed.processes:start", "time and memory of short whole commands"),
        Part("footprint", "speed.granite:footprint", "Granite's start-up, and an hour's memory"),
        Part("silence", "speed.granite:silence", "an hour that is half silence, beside its speech"),
        Part("speakers", "speed.granite:speakers", "what --speakers adds, and an hour of it"),
        Part("length", "speed.processes:length", "time and memory as a recording grows tenfold"),
    ),
    "CTC models (facebook/wav2vec2-base-960h)": [
        Part("ctc_search", "speed.ctc:search", "the search beside flashlight-text and pyctcdecode"),
        Part("ctc_share", "speed.ctc:share", "the share of `transcribe` outside the network"),
        Part("ctc_precision", "speed.ctc:precision", "the default precision beside float32"),
    ],
    "Whisper (openai/whisper-tiny, --step 4)": [
        Part("whisper_widths", "speed.whisper_widths:widths", "time and errors beside `generate`"),
    ],
    "Aligning (en-us)": [
        Part("align_speed", "speed.alignment:speed", "time to align, and to refuse a wrong text"),
        Part("align_memory", "speed.alignment:memory", "memory as a recording grows tenfold"),
    ],
    "Voice control (en-us)": [
        Part("listening", "speed.voice:listening", "100 keywords; run it alone, for its memory"),
        Part("lists", "speed.voice:lists", "time to change a list of 1,000 names"),
        Part("home_assistant", "speed.voice:home_assistant", "time to compile its sentences"),
    ],
    "Scoring and data sets": [
        Part("scoring", "speed.scoring:scoring", "counting errors beside jiwer; reads no DATA"),
        Part("parquet", "speed.parquet:growth", "time and memory as a Parquet set grows tenfold"),
    ],
    "The server, on loopback (Granite for dictation and uploads, en-us for memory)": [
        Part("server_latency", "speed.server:latency", "an order, beside a PocketSphinx process"),
        Part("server_commands", "speed.server:commands", "delays of 40 live streams of orders"),
        Part("server_dictation", "speed.server:dictation", "delays of 10 streams of dictation"),
        Part("server_uploads", "speed.server:uploads", "ten at once, beside the command line"),
        Part("server_memory", "speed.server:memory", "memory over good and bad requests"),
    ],
}


def main():
    parser = parts_parser(__doc__, GROUPS)
    add = parser.add_argument_group("options of some parts").add_argument
    add("--set", help="the test set to align (libri-dev)")
    add(
        "--hours",
        type=float,
        help="of listening, silence, footprint and speakers (1), or listen (0.1)",
    )
    add("--gguf", help="Granite's Q8_0 file, for transcribe.cpp")
    add("--streams", type=positive, help="that the server holds at once (40 or 10)")
    add("--seconds", type=positive, help="for which streams are begun (45), or of each upload (60)")
    add("--protocol", choices=["vosk", "wyoming"], action="append", help="of the streams (both)")
    add("--requests", type=positive, help="for server_memory (5000) or server_uploads (10)")
    run_parts(parser, GROUPS)


if __name__ == "__main__":
    main()
