// A take is one recording and the words heard in it. It lasts as long as the page, so that no
// failure and no later recording can erase it.

const PAUSE = 2; // seconds that end a paragraph of a draft
const FULL = 100; // words that do

export class Take {
  paragraphs = []; // each is a list of words
  commands = [];
  warnings = [];
  formats = null; // the server's documents, once it has heard the whole recording
  duration = 0;
  isPart = false; // its words stop before the recording does

  /** `choices` are fields of a request. A take from the microphone gets its `audio` at Stop. */
  constructor(name, audio, choices) {
    Object.assign(this, { name, audio, choices });
  }

  get words() {
    return this.paragraphs.flat();
  }

  get text() {
    const spaced = (word, n) => (n && !word.attached ? " " : "") + word.word;
    return this.paragraphs.map((words) => `${words.map(spaced).join("")}\n`).join("\n");
  }

  /** An utterance goes on the draft, which stands until there is a result. */
  add(words, commands) {
    this.commands = [...this.commands, ...commands.filter(isCommand)];
    if (!words.length) return;
    const last = this.paragraphs.at(-1);
    const goesOn = last?.length < FULL && words[0].start - last.at(-1).end < PAUSE;
    if (goesOn && !commands.some(isCommand)) last.push(...words);
    else this.paragraphs.push([...words]);
  }

  /** A result with no words takes none away. */
  conclude(result, notices) {
    this.duration = result.duration;
    this.warnings = [...result.warnings, ...notices];
    if (!result.words.length) return;
    const words = [...result.words];
    this.paragraphs = result.paragraphs.map(({ n_words }) => words.splice(0, n_words));
    this.commands = (result.utterances ?? [result]).filter(isCommand);
    this.formats = result.formats;
    this.isPart = false;
  }
}

function isCommand({ intent, values = {} }) {
  return Boolean(intent) || Object.keys(values).length > 0;
}
