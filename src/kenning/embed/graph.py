"""Write a BERT encoder as an ONNX graph with int8 weights. It maps summed embeddings to the first token's state."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Weights = Callable[[str], NDArray[np.float32]]
_RUNTIME = "com.microsoft"
_EVENING = 0.75


def quantise(matrix: NDArray[np.float32], top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers up to `top`, and a scale for each row."""
    scales = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-12) / top
    return np.rint(matrix / scales).astype(np.int8), scales.astype(np.float32)


def encoder(weights: Weights, config: dict[str, Any]) -> ModelProto:
    graph = _Graph(weights, config)
    state = graph.normalise("tokens", "embeddings.LayerNorm")
    layers, width = config["num_hidden_layers"], config["hidden_size"]
    for number in range(layers):
        state = graph.layer(state, f"encoder.layer.{number}", first_only=number == layers - 1)
    body = helper.make_graph(
        graph.nodes,
        "encoder",
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["length", width])],
        [helper.make_tensor_value_info(state, TensorProto.FLOAT, [1, width])],
        graph.constants,
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    return helper.make_model(body, opset_imports=versions, ir_version=8)


class _Graph:
    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights
        self._epsilon = config["layer_norm_eps"]
        self._heads = config["num_attention_heads"]
        self._width = config["hidden_size"]

    def layer(self, state: str, name: str, first_only: bool) -> str:
        """Only the first token of the last layer is used, so the others are not computed."""
        asking = self._node("Gather", state, self._constant(np.array([0]))) if first_only else state
        attended = self._linear(self._attend(asking, state, f"{name}.attention.self"), f"{name}.attention.output.dense")
        state = self.normalise(self._node("Add", attended, asking), f"{name}.attention.output.LayerNorm")
        # A few channels leave that normalisation far larger than the rest, and would take all of the 8 bits.
        gain, bias = (np.abs(self._weights(f"{name}.attention.output.LayerNorm.{p}")) for p in ("weight", "bias"))
        evening = ((gain + bias / 3) ** _EVENING).astype(np.float32)
        wide = self._node("Gelu", self._linear(state, f"{name}.intermediate.dense", evening), domain=_RUNTIME)
        narrow = self._linear(wide, f"{name}.output.dense")
        return self.normalise(self._node("Add", narrow, state), f"{name}.output.LayerNorm")

    def normalise(self, state: str, name: str) -> str:
        gain, bias = (self._constant(self._weights(f"{name}.{part}")) for part in ("weight", "bias"))
        return self._node("LayerNormalization", state, gain, bias, epsilon=self._epsilon)

    def _attend(self, asking: str, state: str, name: str) -> str:
        size = self._width // self._heads

        def by_head(source: str, part: str, order: list[int]) -> str:
            shape = self._constant(np.array([-1, self._heads, size]))
            split = self._node("Reshape", self._linear(source, f"{name}.{part}"), shape)
            return self._node("Transpose", split, perm=order)

        scores = self._node("MatMul", by_head(asking, "query", [1, 0, 2]), by_head(state, "key", [1, 2, 0]))
        shares = self._node("Softmax", self._node("Mul", scores, self._constant(np.array(size**-0.5, np.float32))))
        mixed = self._node(
            "Transpose", self._node("MatMul", shares, by_head(state, "value", [1, 0, 2])), perm=[1, 0, 2]
        )
        return self._node("Reshape", mixed, self._constant(np.array([-1, self._width])))

    def _linear(self, state: str, name: str, evening: NDArray[np.float32] | None = None) -> str:
        """With `evening`, each input channel is divided by its factor and its weights multiplied by it."""
        weights = self._weights(f"{name}.weight")
        if evening is not None:
            state, weights = self._node("Mul", state, self._constant(1 / evening)), weights * evening
        # Seven bits: with eight, sums overflow on x86 processors that lack VNNI.
        matrix, scales = quantise(weights, 63)
        matrix_name, scales_name = self._constant(matrix.T.copy()), self._constant(scales.ravel())
        bias = self._constant(self._weights(f"{name}.bias"))
        return self._node("DynamicQuantizeMatMul", state, matrix_name, scales_name, "", bias, domain=_RUNTIME)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name
