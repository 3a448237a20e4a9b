"""A policy as an ONNX model, in float32 and of common operators, for game engines' runtimes."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from asktell._policy.heads import Head
from asktell._policy.weights import Weights

_OPSET, _IR_VERSION = 13, 7
_AGENTS = "agents"


class _Graph:
    """Inner names hold a slash, which an action's name cannot."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, kind: int, *shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, [_AGENTS, *shape]))
        return name

    def output(self, name: str, source: str, kind: int, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [source], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, [_AGENTS, *shape]))

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant/{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


def save(policy: Weights, path: str | os.PathLike[str], masked: Collection[str]) -> None:
    graph = _Graph()
    outputs = _add_layers(graph, policy)
    for head in policy.heads:
        _add_head(graph, outputs, head, head.name in masked)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", graph.inputs, graph.outputs, graph.constants),
        producer_name="asktell",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    Path(path).write_bytes(model.SerializeToString())


def _add_layers(graph: _Graph, policy: Weights) -> str:
    taken = any(head.name == "observations" for head in policy.heads)
    name = "observations/input" if taken else "observations"
    (weights, bias), *others = [tuple(map(graph.constant, layer)) for layer in policy.layers]
    if policy.discrete:
        signal = graph.apply("Gather", weights, graph.input(name, TensorProto.INT64))
    else:
        seen = graph.input(name, TensorProto.FLOAT, policy.inputs)
        signal = graph.apply("MatMul", seen, weights)
    signal = graph.apply("Add", signal, bias)
    for weights, bias in others:
        signal = graph.apply(
            "Add", graph.apply("MatMul", graph.apply("Tanh", signal), weights), bias
        )
    return signal


def _add_head(graph: _Graph, outputs: str, head: Head, masked: bool) -> None:
    size = len(head.low)
    span = (graph.constant([at], np.int64) for at in (head.columns.start, head.columns.stop, 1))
    signal = graph.apply("Slice", outputs, *span)
    if masked:
        mask = graph.input(f"{head.name}/mask", TensorProto.BOOL, size)
        forbidden = graph.constant(-np.inf if head.type == "choice" else 0)
        signal = graph.apply("Where", mask, forbidden, signal)
    if head.type == "continuous":
        signal = graph.apply("Max", signal, graph.constant(head.low))
        signal = graph.apply("Min", signal, graph.constant(head.high))
        graph.output(head.name, signal, TensorProto.FLOAT, size)
    elif head.type == "binary":
        signal = graph.apply("Greater", signal, graph.constant(0))
        signal = graph.apply("Cast", signal, to=TensorProto.INT64)
        graph.output(head.name, signal, TensorProto.INT64, size)
    else:
        chosen = graph.apply("ArgMax", signal, axis=1, keepdims=0)
        graph.output(head.name, chosen, TensorProto.INT64)
