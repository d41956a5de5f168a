"""The fused ops that ONNX Runtime has only for GPUs, spelt out as their schemas define them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

FUSED_DOMAIN = "com.microsoft"
TO_PLANAR, FROM_PLANAR = [0, 3, 1, 2], [0, 2, 3, 1]


class Expansion:
    """The nodes that stand in for one."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self.node = node
        self.attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        self.nodes: list[onnx.NodeProto] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.node.name}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, values: Iterable[float], dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(values, dtype)))

    def wide(self, x: str) -> str:
        return self.op("Cast", x, to=onnx.TensorProto.FLOAT)

    def give(self, x: str, index: int = 0) -> None:
        self.nodes.append(helper.make_node("Identity", [x], [self.node.output[index]]))

    def nhwc_conv(self, x: str, weight: str, *bias: str) -> None:
        planar = [self.op("Transpose", each, perm=TO_PLANAR) for each in (x, weight)]
        self.give(self.op("Transpose", self.op("Conv", *planar, *bias, **self.attributes), perm=FROM_PLANAR))

    def group_norm(self, x: str, gamma: str, beta: str) -> None:
        groups = self.attributes["groups"]
        planar = self.op("Transpose", self.wide(x), perm=TO_PLANAR)
        grouped = self.op("Reshape", planar, self.constant([0, groups, -1]))
        ones, zeros = (self.constant([value] * groups, np.float32) for value in (1, 0))
        y = self.op("InstanceNormalization", grouped, ones, zeros, epsilon=self.attributes["epsilon"])
        y = self.op("Transpose", self.op("Reshape", y, self.op("Shape", planar)), perm=FROM_PLANAR)
        y = self.op("Add", self.op("Mul", y, self.wide(gamma)), self.wide(beta))
        if self.attributes["activation"]:
            y = self.op("Mul", y, self.op("Sigmoid", y))
        self.give(self.op("CastLike", y, x))

    def skip_group_norm(self, x: str, gamma: str, beta: str, *addends: str) -> None:
        total = self.op("Sum", x, *addends)
        self.group_norm(total, gamma, beta)
        if len(self.node.output) > 1:
            self.give(total, 1)

    def bias_add(self, x: str, bias: str, skip: str) -> None:
        self.give(self.op("Sum", x, bias, skip))

    def bias_split_gelu(self, x: str, bias: str) -> None:
        value, gate = (f"{self.node.name}/{half}" for half in ("value", "gate"))
        self.nodes.append(helper.make_node("Split", [self.op("Add", x, bias)], [value, gate], axis=2))
        self.give(self.op("Mul", value, self.op("Gelu", gate, domain=FUSED_DOMAIN)))

    def packed_attention(self, *inputs: str) -> None:
        """The last input is [batch, tokens, heads, projections, head width]. Once unpacked, the CPU has the op."""
        parts = [self.op("Gather", inputs[-1], self.constant([index]), axis=3) for index in range(4 - len(inputs))]
        unpacked = [self.op("Reshape", part, self.constant([0, 0, -1])) for part in parts]
        self.give(self.op("MultiHeadAttention", *inputs[:-1], *unpacked, domain=FUSED_DOMAIN, **self.attributes))


EXPANSIONS: dict[str, Any] = {
    "NhwcConv": Expansion.nhwc_conv,
    "GroupNorm": Expansion.group_norm,
    "SkipGroupNorm": Expansion.skip_group_norm,
    "BiasAdd": Expansion.bias_add,
    "BiasSplitGelu": Expansion.bias_split_gelu,
    "packed MultiHeadAttention": Expansion.packed_attention,
}


def kind_of(node: onnx.NodeProto) -> str:
    is_packed = node.op_type == "MultiHeadAttention" and len(node.input) < 3
    return f"packed {node.op_type}" if is_packed else str(node.op_type)


def expand_for_cpu(model: onnx.ModelProto) -> onnx.ModelProto:
    """Changes the model, and returns it."""
    nodes = []
    for node in model.graph.node:
        if kind_of(node) in EXPANSIONS:
            expansion = Expansion(node)
            EXPANSIONS[kind_of(node)](expansion, *node.input)
            nodes += expansion.nodes
        else:
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model
