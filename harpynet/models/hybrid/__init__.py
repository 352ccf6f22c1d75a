"""The hybrid model: a Whisper encoder, run by ONNX Runtime, gives the costs of HMM states."""
