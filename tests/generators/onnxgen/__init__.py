"""Builds small ONNX models, and records what ONNX Runtime makes of them."""
