"""Builds ONNX graphs node by node, with matrix products in int8."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from harpynet.arrays import Float32Array

# Without VNNI, x86 adds pairs of products in 16 bits, which weights beyond ±64 could overflow.
WEIGHT_LIMIT = 64
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators

Shapes = dict[str, list]  # by name; a length that varies is a string


def quantised(matrix: Float32Array, limit: int = WEIGHT_LIMIT) -> tuple[np.ndarray, Float32Array]:
    """Whole numbers within ±limit, and for each row the scale that they are to be multiplied by."""
    peaks = np.abs(matrix).max(axis=tuple(range(1, matrix.ndim)), keepdims=True)
    scales = np.where(peaks > 0, peaks / limit, 1).astype(np.float32)
    return np.rint(matrix / scales).astype(np.int8), scales


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, name: str, quantise: bool = True) -> None:
        self._name, self._quantise = name, quantise
        self._nodes: list = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))  # type: ignore[arg-type]
        return output

    def constant(self, value: np.ndarray | list[int]) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def product(self, x: str, weight: Float32Array, bias: Float32Array) -> str:
        """x @ weight.T + bias. In int8, each run scales x by its own range."""
        if not self._quantise:
            product = self.add("MatMul", x, self.constant(weight.T))
            return self.add("Add", product, self.constant(bias))
        whole, scales = quantised(weight)
        constants = self.constant(whole.T), self.constant(scales.ravel()), "", self.constant(bias)
        return self.add("DynamicQuantizeMatMul", x, *constants, domain=RUNTIME)

    def serialised(self, inputs: Shapes, outputs: Shapes, whole_inputs: Shapes) -> bytes:
        """`whole_inputs` are int64, and the rest float32."""

        def declared(shapes: Shapes, kind: int = TensorProto.FLOAT) -> list:
            return [helper.make_tensor_value_info(name, kind, s) for name, s in shapes.items()]

        given = declared(inputs) + declared(whole_inputs, TensorProto.INT64)
        made = declared(outputs)
        graph = helper.make_graph(self._nodes, self._name, given, made, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
