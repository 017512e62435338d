"""A `Program` as C, as ONNX and as the compiled predictor."""
