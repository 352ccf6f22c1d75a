"""What one client may ask of the server. docs/server.md sends its readers here."""

from dataclasses import dataclass

MESSAGE_BYTES = 2**20  # of a WebSocket message or a Wyoming event, and of a form's text field
NETWORK_MEGABYTES = 20  # of a request's grammar, once it is compiled
SAMPLES_A_SECOND = 192_000  # over all channels; denser audio counts as longer
TRANSCRIPT_LENGTH = 100_000  # characters
TRANSCRIPT_VOCABULARY = 30_000  # characters of its distinct words, whose guessing cannot be stopped
PROMPT_LENGTH = 10_000  # characters
MOST_PHRASES, PHRASE_LENGTH = 100, 100  # of a request's keywords or hotwords
MOST_ALTERNATIVES = 100
MOST_SAMPLES, SAMPLE_SECONDS = 8, 60  # of the voices that a request names
DATA_URL_BYTES = 2**23  # of such a sample, in OpenAI's form
LOWEST_RATE, HIGHEST_RATE, MOST_CHANNELS = 4000, 192_000, 8  # of live audio
SPARE_CONNECTIONS = 400  # that may be open, beside those of the uploads and the live streams
UPLOAD_PATIENCE = 10  # idle times, in which the whole of an upload must arrive
CLOSING_SECONDS = 5.0  # that live streams get to end by themselves, when the server stops


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Each is the option of `serve` that has its name."""

    max_upload: float = 100  # MB
    max_duration: float = 3600  # seconds
    max_compile_time: float = 10  # seconds
    max_streams: int = 64
    max_requests: int = 32
    idle_timeout: float = 60  # seconds


class Refusal(Exception):
    """A request that is not served. `status` is HTTP's; the other protocols send the message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
