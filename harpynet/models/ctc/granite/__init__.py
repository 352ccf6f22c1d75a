"""IBM Granite Speech 5.0 TurboCTC, run by ONNX Runtime."""
