// Sends the microphone to the server's WebSocket, and keeps what it sent as a WAV file.

/** Resolves to a function that stops, once audio flows. `onClose` is given the recording. */
export async function listen({ config, token, onMessage, onClose }) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only on localhost, or over HTTPS.");
  }
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const capture = new AudioWorkletNode(context, "capture", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
  });

  const address = new URL(".", location.href.replace(/^http/, "ws"));
  if (token) address.searchParams.set("token", token);
  const socket = new WebSocket(address);
  const chunks = [];
  socket.onopen = () => {
    socket.send(JSON.stringify({ config: { ...config, sample_rate: context.sampleRate } }));
    capture.port.onmessage = ({ data }) => {
      chunks.push(data);
      if (socket.readyState === WebSocket.OPEN) socket.send(data);
    };
    context.createMediaStreamSource(microphone).connect(capture);
  };
  socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
  socket.onclose = ({ code }) => {
    capture.port.onmessage = null;
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
    onClose(wavFile(chunks, context.sampleRate), code === 1000);
  };
  return () => {
    capture.port.onmessage = null;
    if (socket.readyState === WebSocket.OPEN) socket.send('{"eof" : 1}');
    else socket.close();
  };
}

function wavFile(chunks, rate) {
  const size = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const [long, short] = [(...n) => Uint32Array.from(n), (...n) => Uint16Array.from(n)];
  const format = [short(1, 1), long(rate, 2 * rate), short(2, 16)]; // PCM, mono, 16 bits
  const header = ["RIFF", long(36 + size), "WAVEfmt ", long(16), ...format, "data", long(size)];
  return new File([...header, ...chunks], "microphone.wav", { type: "audio/wav" });
}
