"""Builds ONNX graphs node by node, with matrix products in int8."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper, save

from harpynet.arrays import Float32Array
from harpynet.models.quantising import quantised

RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators

Shapes = dict[str, list]  # by name; a length that varies is a string


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, name: str, quantise: bool = True) -> None:
        self._name, self._quantise = name, quantise
        self._nodes: list = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or self._new_name(operator)
        self._nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def split(self, x: str, count: int, axis: int) -> list[str]:
        """Into equal parts."""
        parts = [f"{self._new_name('Split')}_{part}" for part in range(count)]
        self._nodes.append(helper.make_node("Split", [x], parts, parts[0], axis=axis))
        return parts

    def constant(self, value: np.ndarray | list[int]) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, list) else None, order="C")
        name = f"{self._name}_constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def number(self, value: float) -> str:
        return self.constant(np.array(value, np.float32))

    def product(self, x: str, weight: Float32Array, bias: Float32Array) -> str:
        """x @ weight.T + bias. In int8, each run scales x by its own range."""
        if not self._quantise:
            return self.dense(x, weight, bias)
        whole, scales = quantised(weight)
        constants = self.constant(whole.T), self.constant(scales.ravel()), "", self.constant(bias)
        return self.add("DynamicQuantizeMatMul", x, *constants, domain=RUNTIME)

    def product_by_rows(
        self, x: str, weight: Float32Array, bias: Float32Array, least: float
    ) -> str:
        """The same for a matrix x that is never under `least`, which is negative. Each row is
        scaled by its own range, so a large value in one costs the others no precision."""
        if not self._quantise:
            return self.dense(x, weight, bias)
        whole, scales = quantised(weight)
        peaks = self.add("Relu", self.add("ReduceMax", x, axes=[1], keepdims=0))
        steps = self.add("Div", self.add("Sub", peaks, self.number(least)), self.number(254))
        zeros = self.add("Ceil", self.add("Div", self.number(-least), steps))
        zero_codes = self.add("Cast", zeros, to=TensorProto.UINT8)
        codes = self.add("QuantizeLinear", x, steps, zero_codes, axis=0)
        constants = self.constant(whole.T), self.number(1), self.constant(scales.ravel())
        products = self.add("MatMulIntegerToFloat", codes, *constants, domain=RUNTIME)

        # x = step · (code − zero), so step · zero · (the weights' sums) comes off with the bias.
        down = self.constant([1])
        offsets = self.add("Unsqueeze", self.add("Mul", steps, zeros), down)
        with_ones = self.add("Pad", offsets, self.constant([0, 0, 0, 1]), self.number(1))
        sums = whole.sum(axis=1, dtype=np.float32) * scales.ravel()
        scaled = self.add("Mul", products, self.add("Unsqueeze", steps, down))
        return self.add("Gemm", with_ones, self.constant(np.stack([-sums, bias])), scaled)

    def dense(self, x: str, weight: Float32Array, bias: Float32Array) -> str:
        """A product that is always in float32."""
        return self.add("Add", self.add("MatMul", x, self.constant(weight.T)), self.constant(bias))

    def times_transposed(self, left: str, right: str) -> str:
        return self.add("FusedMatMul", left, right, transB=1, domain=RUNTIME)

    def nested(self, inputs: Shapes, outputs: Shapes, whole: Shapes | None = None) -> GraphProto:
        """As the body of another graph's node. The `whole` inputs are int64, the rest float32."""

        def declared(shapes: Shapes, kind: int = TensorProto.FLOAT) -> list:
            return [helper.make_tensor_value_info(name, kind, s) for name, s in shapes.items()]

        given = declared(inputs) + declared(whole or {}, TensorProto.INT64)
        return helper.make_graph(self._nodes, self._name, given, declared(outputs), self._constants)

    def serialised(self, inputs: Shapes, outputs: Shapes, whole: Shapes | None = None) -> bytes:
        return self._model(self.nested(inputs, outputs, whole)).SerializeToString()

    def save(self, path: Path, inputs: Shapes, outputs: Shapes) -> None:
        """Large weights go in a file beside it, from which they load with one copy fewer."""
        model, weights = self._model(self.nested(inputs, outputs)), f"{path.stem}.weights"
        save(model, path, save_as_external_data=True, location=weights, size_threshold=2**18)

    def _model(self, graph: GraphProto) -> ModelProto:
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)

    def _new_name(self, operator: str) -> str:
        return f"{self._name}_{operator}_{len(self._nodes)}"
