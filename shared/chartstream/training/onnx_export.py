"""Export a trained network as the two ONNX graphs that `ner.encoder` runs.

The graphs are built explicitly rather than traced, so they contain only the operators that inference needs
and the BiLSTM is quantized directly to int8. Input names are part of the bundle format.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from chartstream.core.arrays import Float32Array
from chartstream.ner.config import INPUT_LAYER_FILE, WINDOW_GRAPH_FILE, WORD_GRAPH_FILE
from chartstream.ner.encoder import ZERO_POINT
from chartstream.ner.word_encoder import WORDS_PER_CALL
from chartstream.ner.word_features import WORD_CHARACTER_COUNT
from chartstream.training.network import CNN_KERNEL_SIZE, BiLSTM, CharacterCNN, CharacterLSTM, Encoder, Head

_RUNTIME_DOMAIN = "com.microsoft"
_TORCH_GATES_IN_ONNX_ORDER = [0, 3, 1, 2]
# Processors without VNNI add pairs of int8 products in 16 bits, which the full range would overflow.
_MAX_QUANTIZED_WEIGHT = 63
_MAX_QUANTIZED_VALUE = 127
_STATE_SCALE = np.float32(1 / _MAX_QUANTIZED_VALUE)  # An LSTM's output lies between -1 and 1.


class _GraphBuilder:
    """Builds one graph. `name` prefixes its values, which must differ between a graph and its subgraphs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []

    def add_input(self, name: str, element_type: int, *shape: int | None) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_constant(self, value: ArrayLike | Tensor) -> str:
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        self._constants.append(
            numpy_helper.from_array(array, f"{self._name}_constant_{len(self._constants)}")
        )
        return self._constants[-1].name

    def add_node(
        self,
        operator: str,
        *inputs: str,
        output: int = 0,
        **attributes: int | str | list[int] | onnx.GraphProto | TensorProto,
    ) -> str:
        outputs = [f"{self._name}_{operator}_{len(self._nodes)}_{index}" for index in range(output + 1)]
        domain = _RUNTIME_DOMAIN if operator == "MatMulIntegerToFloat" else None
        self._nodes.append(
            helper.make_node(operator, inputs, outputs, None, None, domain, None, **attributes)
        )
        return outputs[output]

    def add_embedding(self, table: nn.Embedding, rows: str) -> str:
        return self.add_node("Gather", self.add_constant(table.weight), rows)

    def add_linear(self, layer: nn.Linear, values: str) -> str:
        return self.add_node(
            "Gemm", values, self.add_constant(layer.weight), self.add_constant(layer.bias), transB=1
        )

    def add_reshape(self, values: str, *shape: int) -> str:
        return self.add_node("Reshape", values, self.add_constant(np.array(shape, np.int64)))

    def add_int8_linear(self, weights: Float32Array, biases: Float32Array, values: str) -> str:
        """Multiply uint8 `values` by `weights`, which include the values' scales, in exact integers."""
        scales = np.maximum(np.abs(weights).max(axis=1), np.float32(1e-12)) / np.float32(
            _MAX_QUANTIZED_WEIGHT
        )
        quantized = np.rint(weights / scales[:, None]).astype(np.int8).T
        constants = map(self.add_constant, (quantized, np.float32(1), scales, np.uint8(ZERO_POINT)))
        return self.add_node("MatMulIntegerToFloat", values, *constants, "", self.add_constant(biases))

    def build_graph(self, output_types: dict[str, int]) -> onnx.GraphProto:
        outputs = [helper.make_tensor_value_info(*output, [None, None]) for output in output_types.items()]
        return helper.make_graph(self._nodes, self._name, self._inputs, outputs, self._constants)

    def save(self, output: str, path: Path) -> None:
        graph = self.build_graph({output: TensorProto.FLOAT})
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        onnx.save(helper.make_model(graph, opset_imports=operators, ir_version=8), path)


def write_graphs(encoder: Encoder, head: Head, directory: Path) -> None:
    """Write both graphs, and the input layer that `ner.encoder` applies between them."""
    feature_embeddings = encoder.feature_embeddings.weight.numpy(force=True)
    # A word's encoding lies between -1 and 1. The input saturates only if several features are extreme.
    input_scales = (1 + np.abs(feature_embeddings).max(axis=0)) / np.float32(_MAX_QUANTIZED_VALUE)
    np.savez(directory / INPUT_LAYER_FILE, feature_embeddings=feature_embeddings, scales=input_scales)
    _write_word_graph(encoder, directory / WORD_GRAPH_FILE)
    _write_window_graph(encoder, head, input_scales, directory / WINDOW_GRAPH_FILE)


def _write_word_graph(encoder: Encoder, path: Path) -> None:
    graph = _GraphBuilder("word")
    character_ids = graph.add_input("letters", TensorProto.INT32, WORDS_PER_CALL, WORD_CHARACTER_COUNT)
    parts = [
        graph.add_input("vectors", TensorProto.FLOAT, WORDS_PER_CALL, None),
        graph.add_embedding(encoder.cases, graph.add_input("cases", TensorProto.INT32, WORDS_PER_CALL)),
        graph.add_embedding(encoder.clusters, graph.add_input("clusters", TensorProto.INT32, WORDS_PER_CALL)),
    ]
    if isinstance(encoder.character_encoder, CharacterCNN):
        parts.append(_add_character_cnn(graph, encoder.character_encoder, character_ids))
    elif isinstance(encoder.character_encoder, CharacterLSTM):
        parts.append(_add_character_lstm(graph, encoder.character_encoder, character_ids))
    graph.save(
        graph.add_node(
            "Tanh", graph.add_linear(encoder.projection, graph.add_node("Concat", *parts, axis=1))
        ),
        path,
    )


def _add_character_cnn(graph: _GraphBuilder, cnn: CharacterCNN, character_ids: str) -> str:
    positions = np.lib.stride_tricks.sliding_window_view(np.arange(WORD_CHARACTER_COUNT), CNN_KERNEL_SIZE)
    ngrams = graph.add_node(
        "Gather",
        graph.add_embedding(cnn.character_embeddings, character_ids),
        graph.add_constant(positions),
        axis=1,
    )
    activations = graph.add_linear(cnn.filters, graph.add_reshape(ngrams, -1, cnn.filters.in_features))
    by_word = graph.add_reshape(activations, WORDS_PER_CALL, len(positions), -1)
    return graph.add_node("ReduceMax", by_word, axes=[1], keepdims=0)


def _add_character_lstm(graph: _GraphBuilder, encoder: CharacterLSTM, character_ids: str) -> str:
    lengths = graph.add_node(
        "ReduceSum", graph.add_node("Sign", character_ids), graph.add_constant([1]), keepdims=0
    )
    last_states = graph.add_node(
        "LSTM",
        graph.add_embedding(encoder.character_embeddings, graph.add_node("Transpose", character_ids)),
        *map(graph.add_constant, _extract_lstm_weights(encoder.lstm)),
        lengths,
        output=1,
        direction="bidirectional",
        hidden_size=encoder.lstm.forward_lstm.hidden_size,
    )
    return graph.add_reshape(graph.add_node("Transpose", last_states, perm=[1, 0, 2]), WORDS_PER_CALL, -1)


def _write_window_graph(encoder: Encoder, head: Head, input_scales: Float32Array, path: Path) -> None:
    """Write a BiLSTM whose every operator treats rows independently, so that batching changes no bit."""
    graph = _GraphBuilder("window")
    inputs = graph.add_input("inputs", TensorProto.UINT8, None, len(input_scales))
    states = []
    for direction, lstm in (("forward", encoder.lstm.forward_lstm), ("backward", encoder.lstm.backward_lstm)):
        grid = graph.add_input(f"{direction}_grid", TensorProto.INT32, None, None)
        window_count = graph.add_node("Shape", grid, start=1)
        state_shape = graph.add_node("Concat", window_count, graph.add_constant([lstm.hidden_size]), axis=0)
        initial_states = (
            graph.add_node("ConstantOfShape", state_shape, value=numpy_helper.from_array(zero))
            for zero in (np.array([ZERO_POINT], np.uint8), np.zeros(1, np.float32))
        )
        by_step = graph.add_node(
            "Scan",
            *initial_states,
            graph.add_node("Gather", inputs, grid),
            output=2,
            body=_build_lstm_step(direction, lstm, input_scales),
            num_scan_inputs=1,
        )
        cells = graph.add_input(f"{direction}_cells", TensorProto.INT32, None)
        states.append(graph.add_node("Gather", graph.add_reshape(by_step, -1, lstm.hidden_size), cells))
    weights, biases = (each.numpy(force=True) for each in head.stack_layers())
    graph.save(
        graph.add_int8_linear(weights * _STATE_SCALE, biases, graph.add_node("Concat", *states, axis=1)), path
    )


def _build_lstm_step(name: str, lstm: nn.LSTM, input_scales: Float32Array) -> onnx.GraphProto:
    """Build the body of a `Scan`. One product per gate is faster than splitting a single product."""
    step = _GraphBuilder(name)
    state = step.add_input(f"{name}_state", TensorProto.UINT8, None, lstm.hidden_size)
    cell = step.add_input(f"{name}_cell", TensorProto.FLOAT, None, lstm.hidden_size)
    token = step.add_input(f"{name}_token", TensorProto.UINT8, None, lstm.input_size)
    values = step.add_node("Concat", token, state, axis=1)
    input_weights, state_weights, input_biases, state_biases = (
        each.numpy(force=True) for each in lstm.parameters()
    )
    weights = np.hstack([input_weights * input_scales, state_weights * _STATE_SCALE])
    input_gate, forget_gate, candidate, output_gate = (
        step.add_node(activation, step.add_int8_linear(gate_weights, gate_biases, values))
        for activation, gate_weights, gate_biases in zip(
            ("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"),
            np.split(weights, 4),
            np.split(input_biases + state_biases, 4),
            strict=True,
        )
    )
    cell = step.add_node(
        "Add", step.add_node("Mul", forget_gate, cell), step.add_node("Mul", input_gate, candidate)
    )
    state = step.add_node(
        "QuantizeLinear",
        step.add_node("Mul", output_gate, step.add_node("Tanh", cell)),
        step.add_constant(_STATE_SCALE),
        step.add_constant(np.uint8(ZERO_POINT)),
    )
    return step.build_graph(
        {
            state: TensorProto.UINT8,
            cell: TensorProto.FLOAT,
            step.add_node("Identity", state): TensorProto.UINT8,
        }
    )


def _extract_lstm_weights(lstm: BiLSTM) -> tuple[Float32Array, Float32Array, Float32Array]:
    """The input weights, the recurrent weights and the biases, each with both directions."""

    def stack_directions(name: str) -> Float32Array:
        both = np.stack(
            [each.get_parameter(name).numpy(force=True) for each in (lstm.forward_lstm, lstm.backward_lstm)]
        )
        return both.reshape(2, 4, -1)[:, _TORCH_GATES_IN_ONNX_ORDER].reshape(both.shape)

    return (
        stack_directions("weight_ih_l0"),
        stack_directions("weight_hh_l0"),
        np.hstack([stack_directions("bias_ih_l0"), stack_directions("bias_hh_l0")]),
    )
