"""Runs ONNX models on real backends. The Python that has the backend needs nothing else but NumPy."""
