"""ONNX Runtime sessions."""

from pathlib import Path

import onnxruntime


def create_session(path: Path) -> onnxruntime.InferenceSession:
    """Create a single-threaded session. Worker processes scale better than intra-op threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # Memory patterns are cached per input shape, without bound.
    return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
