"""Two rewrites of a step's graph, without which Inductor's CPU code takes up to five times as long."""

from typing import Any

import torch as th
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.ir import ExternKernel
from torch._inductor.lowering import register_lowering
from torch.fx import Graph, Node

aten = th.ops.aten
FRESH_MEMORY = (aten.empty.memory_format, aten.empty_strided.default, aten.empty_permuted.default, aten.full.default)


class Rewrites(CustomGraphPass):
    """Inductor calls this once the graph has no side effects before its end."""

    def __call__(self, graph: Graph) -> None:
        merge_repeats(graph)
        store_before_broadcasting(graph)

    def uuid(self) -> Any:
        return get_hash_for_files((__file__,))


def merge_repeats(graph: Graph) -> None:
    """Do once what the step does twice, such as converting a weight for each pass of the online network."""
    firsts: dict[str, Node] = {}
    for node in list(graph.nodes):
        target = node.target
        if not isinstance(target, th._ops.OpOverload) or target in FRESH_MEMORY:
            continue
        if target._schema.is_mutable or th.Tag.nondeterministic_seeded in target.tags:
            continue
        if (first := firsts.setdefault(repr((target, node.args, node.kwargs)), node)) is not node:
            node.replace_all_uses_with(first)
            graph.erase_node(node)


def store_before_broadcasting(graph: Graph) -> None:
    """Inductor would work out a small operand, such as Adam's correction for bias, anew for each weight.

    It would also undo a change of layout with a division for each element.
    """
    stored: dict[Node, Node] = {}
    for node in list(graph.nodes):
        for operand in node.all_input_nodes:
            if not _is_worth_storing(operand, node):
                continue
            if operand not in stored:
                with graph.inserting_after(operand):
                    stored[operand] = graph.call_function(th.ops.sb3_horizon.store.default, (operand,))
                stored[operand].meta["val"] = operand.meta["val"]
            node.replace_input_with(operand, stored[operand])


th.library.define("sb3_horizon::store", "(Tensor value) -> Tensor")
th.library.impl("sb3_horizon::store", "CompositeExplicitAutograd", th.clone)


@register_lowering(th.ops.sb3_horizon.store.default)
def _store(value: Any) -> Any:
    value.realize()
    return ExternKernel.require_contiguous(value)


def _is_worth_storing(operand: Node, node: Node) -> bool:
    value, result = operand.meta.get("val"), node.meta.get("val")
    if operand.op == "placeholder" or not (isinstance(value, th.Tensor) and isinstance(result, th.Tensor)):
        return False
    if operand.target is aten.clone.default:
        return node.target in (aten.view.default, aten.reshape.default)
    broadcasts = th.Tag.pointwise in getattr(node.target, "tags", ()) and value.numel() < result.numel()
    return broadcasts and value.is_contiguous()
