"""Registers with DTensor how the two operators shard. Importing this is what does it."""

from collections.abc import Callable
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor._dtensor_spec import DTensorSpec
from torch.distributed.tensor._op_schema import OpSpec, OpStrategy, RuntimeSchemaInfo

from tilery._torch import distributed, symbolic, text

# Every argument has a say in the answer, and the tensors are in lists.
_SCHEMA = RuntimeSchemaInfo(static_argnum=0, needs_pytree=True)


class _Sharding:
    """For each dimension of the mesh, the axis of each value that is sharded on it."""

    def __init__(self, written: str, arrays: Any, numbers: Any, sizes: Any) -> None:
        specs = [strategy.strategies[0].output_spec for strategy in arrays.children]
        self.graph = graph = text.decode(written, sizes).graph
        if len(meshes := {spec.mesh for spec in specs}) != 1:
            raise ValueError(f"{graph.name}: all DTensors must be on one mesh, got {meshes}")
        self.mesh = meshes.pop()
        self.inputs = graph.arrays
        arguments = graph.arguments([spec.tensor_meta for spec in specs], numbers)
        shapes = [kind.shape for kind in symbolic.value_types(graph, arguments)]
        self.splits: list[dict[int, int]] = []
        for dimension, parts in enumerate(self.mesh.shape):
            placed = zip(self.inputs, (spec.placements[dimension] for spec in specs), strict=True)
            starts = [(value, place.dim) for value, place in placed if type(place) is Shard]
            found = (distributed.shard(graph, shapes, start, parts) for start in starts)
            self.splits.append(next(filter(None, found), {}))

    def spec(self, value: int, whole: Callable[[], Any] = Replicate) -> DTensorSpec:
        places = (
            Shard(s[value]) if value in s else whole() if s else Replicate() for s in self.splits
        )
        return DTensorSpec(self.mesh, tuple(places))


def _run(schema: Any) -> OpStrategy:
    found = _Sharding(*schema.args_schema)
    results, inputs = (tuple(map(found.spec, each)) for each in (found.graph.results, found.inputs))
    return OpStrategy([OpSpec(results, inputs)])


def _gradient(schema: Any) -> OpStrategy:
    *forward, cotangents, wanted = schema.args_schema
    found = _Sharding(*forward)
    # In a list that starts with a tensor, DTensor wraps the Nones too.
    pairs = zip(found.graph.results, getattr(cotangents, "children", cotangents), strict=True)
    given = [*found.inputs, *(value for value, cotangent in pairs if cotangent is not None)]
    # Each process adds its own shard's part to the gradient of what they all hold.
    gradients = tuple(found.spec(found.inputs[position], Partial) for position in wanted)
    return OpStrategy([OpSpec(gradients, tuple(map(found.spec, given)))])


_register = DTensor._op_dispatcher.sharding_propagator.register_op_strategy
_register(torch.ops.tilery.run.default, _run, _SCHEMA)
_register(torch.ops.tilery.gradient.default, _gradient, _SCHEMA)
