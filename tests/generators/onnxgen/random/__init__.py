"""Random ONNX graphs for the soak, float and quantized, with the outputs that ONNX Runtime gives."""
