// Sends the microphone to the server's WebSocket, and keeps what it sent as a WAV file.

const RATE = 16000; // all that the models use; a browser's own rate would triple the upload
const FAULTS = {
  NotAllowedError:
    "The browser may not use the microphone. Allow it in this site's settings, beside the " +
    "address bar, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
};
const OTHER_FAULT = "The microphone cannot be opened. Close any program that uses it, and try again.";

/**
 * Resolves once the microphone is open, to:
 * - `stop()`, which lets it go, asks for the last words, and returns the recording;
 * - `hangUp()`, which waits for no more words;
 * - `closed`, a promise of whether the server had sent all its words when it closed.
 */
export async function listen({ config, token, onMessage, onSeconds, onUnplugged }) {
  const microphone = await openMicrophone();
  const release = () => microphone.getTracks().forEach((track) => track.stop());
  const capture = await captureOf(microphone).catch(() => {
    release();
    throw new Error(OTHER_FAULT);
  });
  const rate = capture.context.sampleRate;
  microphone.getTracks()[0].onended = onUnplugged;

  const address = new URL(".", location.href.replace(/^http/, "ws"));
  if (token) address.searchParams.set("token", token);
  const socket = new WebSocket(address);
  const unsent = [];
  const send = (message) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(message);
    else if (socket.readyState === WebSocket.CONNECTING) unsent.push(message);
  };
  socket.onopen = () => unsent.splice(0).forEach(send);
  socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
  send(JSON.stringify({ config: { ...config, sample_rate: rate } }));

  const chunks = [];
  capture.port.onmessage = ({ data }) => {
    chunks.push(data);
    send(data);
    onSeconds((chunks.length * data.length) / rate);
  };
  return {
    stop() {
      capture.port.onmessage = null;
      release();
      capture.context.close();
      send('{"eof" : 1}');
      return wavOf(chunks, rate);
    },
    hangUp: () => socket.close(),
    closed: new Promise((resolve) => (socket.onclose = ({ code }) => resolve(code === 1000))),
  };
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only on localhost, or over HTTPS.");
  }
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: true });
  } catch (error) {
    throw new Error(FAULTS[error.name] ?? OTHER_FAULT);
  }
}

async function captureOf(microphone) {
  let context = new AudioContext({ sampleRate: RATE });
  let source;
  try {
    source = context.createMediaStreamSource(microphone);
  } catch {
    context.close(); // some browsers take a microphone only at its own rate
    context = new AudioContext();
    source = context.createMediaStreamSource(microphone);
  }
  await context.audioWorklet.addModule("capture.js");
  const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  return source.connect(new AudioWorkletNode(context, "capture", mono));
}

function wavOf(chunks, rate) {
  const size = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const [long, short] = [(...n) => Uint32Array.from(n), (...n) => Uint16Array.from(n)];
  const format = [short(1, 1), long(rate, 2 * rate), short(2, 16)]; // PCM, mono, 16 bits
  const header = ["RIFF", long(36 + size), "WAVEfmt ", long(16), ...format, "data", long(size)];
  return new Blob([...header, ...chunks], { type: "audio/wav" });
}
