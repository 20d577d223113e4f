"""Small SDFGs in DaCe's JSON, for tests that need no DaCe.

sdfg = Sdfg(a="float64[N]", b="float64[N]")
sdfg.state().tasklet("y = 2 * x", {"x": "a[i]"}, {"y": "b[i]"}, over={"i": "0:N"})

Subsets are Python's, without their ends; a descending one is spelled as DaCe's, with its end: `N - 1::0::-1`.
"""

import json
import re

SUM = "lambda a, b: a + b"


def split(text):
    """At the commas outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def subset(text):
    ranges = []
    for part in split(text):
        start, *rest = part.split("::" if "::" in part else ":")
        end = start if not rest else rest[0] if "::" in part else f"({rest[0]}) - 1"
        ranges.append({"start": start, "end": end, "step": (rest[1:] or ["1"])[0], "tile": "1"})
    return {"type": "Range", "ranges": ranges}


def code(text, language="Python"):
    return {"string_data": text, "language": language}


def name_of(memlet):
    return (memlet if isinstance(memlet, str) else memlet[0]).partition("[")[0]


def memlet_json(memlet):
    """From None, "a[i]", "a[i] -> [j]", or one of those and a dictionary of further attributes."""
    text, more = memlet if isinstance(memlet, tuple) else (memlet, {})
    attributes = dict(more)
    if text:
        own, _, other = text.partition(" -> ")
        attributes |= {"data": name_of(own), "subset": subset(own.partition("[")[2][:-1])}
        attributes |= {"other_subset": subset(other[1:-1])} if other else {}
    return {"type": "Memlet", "attributes": attributes}


class State(dict):
    def __init__(self, label, **attributes):
        super().__init__(type="SDFGState", label=label, nodes=[], edges=[], attributes=attributes)

    def node(self, kind, **attributes):
        self["nodes"].append({"type": kind, "id": len(self["nodes"]), "attributes": attributes})
        return len(self["nodes"]) - 1

    def access(self, name, **attributes):
        return self.node("AccessNode", data=name, **attributes)

    def edge(self, source, target, memlet=None, leaves=None, enters=None):
        self["edges"].append(
            {
                "type": "MultiConnectorEdge",
                "src": str(source),
                "dst": str(target),
                "src_connector": leaves,
                "dst_connector": enters,
                "attributes": {"data": memlet_json(memlet)},
            }
        )

    def map(self, over, **attributes):
        ranges = subset(", ".join(over.values()))
        return self.node("MapEntry", params=list(over), range=ranges, **attributes), self.node("MapExit")

    def connect(self, node, inputs, outputs, over=None, nodes=(), **map_attributes):
        """Joins a node to the access nodes in `nodes`, or to new ones, through a map if there is one."""
        entry, leave = self.map(over, **map_attributes) if over else (None, None)
        for connector, memlet in inputs.items():
            source = nodes[connector] if connector in nodes else self.access(name_of(memlet))
            if over:
                self.edge(source, entry, memlet, enters=f"IN_{connector}")
            self.edge(entry if over else source, node, memlet, over and f"OUT_{connector}", connector)
        if over and not inputs:
            self.edge(entry, node)
        for connector, memlet in outputs.items():
            target = nodes[connector] if connector in nodes else self.access(name_of(memlet))
            self.edge(node, leave if over else target, memlet, connector, over and f"IN_{connector}")
            if over:
                self.edge(leave, target, memlet, leaves=f"OUT_{connector}")
        return node

    def code_node(self, kind, inputs, outputs, **attributes):
        connectors = {"in_connectors": dict.fromkeys(inputs), "out_connectors": dict.fromkeys(outputs)}
        return self.node(kind, **connectors, **attributes)

    def tasklet(self, text, inputs, outputs, language="Python", attributes=None, **options):
        node = self.code_node("Tasklet", inputs, outputs, code=code(text, language), **(attributes or {}))
        return self.connect(node, inputs, outputs, **options)

    def nested(self, sdfg, inputs, outputs, mapping, **options):
        node = self.code_node("NestedSDFG", inputs, outputs, sdfg=sdfg, symbol_mapping=mapping)
        return self.connect(node, inputs, outputs, **options)

    def library(self, path, inputs, outputs, **attributes):
        node = self.code_node("LibraryNode", inputs, outputs, **attributes)
        self["nodes"][node]["classpath"] = f"dace.libraries.{path}"
        return self.connect(node, inputs, outputs)

    def copy(self, source, target, memlet):
        self.edge(self.access(source), self.access(target), memlet)


class Region(dict):
    """Each new block follows the one before it, unless `after` is None or names another."""

    def __init__(self, kind="ControlFlowRegion", label="region", **attributes):
        super().__init__(type=kind, label=label, nodes=[], edges=[], attributes=attributes, start_block=0)

    def number(self, block):
        return next(at for at, each in enumerate(self["nodes"]) if each is block)

    def edge(self, source, target, when=None, assign=None):
        attributes = {"assignments": assign or {}} | ({"condition": code(when)} if when else {})
        data = {"data": {"type": "InterstateEdge", "attributes": attributes}}
        ends = {"src": str(self.number(source)), "dst": str(self.number(target))}
        self["edges"].append({"type": "Edge", "attributes": data, **ends})

    def add(self, block, after=..., when=None, assign=None):
        if after is ...:
            after = self["nodes"][-1] if self["nodes"] else State("start") if assign else None
            self["nodes"] += [after] if after and not self["nodes"] else []
        self["nodes"].append(block)
        if after is not None:
            self.edge(after, block, when, assign)
        return block

    def state(self, label=None, attributes=None, **options):
        return self.add(State(label or f"s{len(self['nodes'])}", **(attributes or {})), **options)

    def loop(self, init, condition, update, attributes=None, **options):
        parts = {"init_statement": init, "loop_condition": condition, "update_statement": update}
        parts = {key: code(text) for key, text in parts.items() if text}
        return self.add(Region("LoopRegion", "loop", **parts, **(attributes or {})), **options)

    def branches(self, *conditions, **options):
        regions = [Region() for _ in conditions]
        pairs = [[test and code(test), region] for test, region in zip(conditions, regions, strict=True)]
        self.add({"type": "ConditionalBlock", "label": "choice", "branches": pairs}, **options)
        return regions

    def leave(self, kind):
        self.add({"type": f"{kind}Block", "label": kind.lower()})


class Sdfg(Region):
    """Containers are given as "float64[N, M]" or "int32". Capitals in their shapes are int64 symbols."""

    def __init__(self, symbols=None, version="2.0.0a6", **containers):
        super().__init__("SDFG", "", name="program", arg_names=list(containers), _arrays={}, symbols={})
        self["dace_version"] = version
        for name, text in containers.items():
            self.container(name, text, transient=False)
        self["attributes"]["symbols"] |= symbols or {}

    def container(self, name, text, kind="Array", transient=True, **attributes):
        dtype, _, shape = text.rstrip("]").partition("[")
        sizes = split(shape) if shape else ["1"]
        strides = ["*".join(f"({size})" for size in sizes[at + 1 :]) or "1" for at in range(len(sizes))]
        described = {"dtype": dtype, "shape": sizes, "transient": transient}
        described |= {"strides": strides} if shape else {}
        kind = kind if shape or kind != "Array" else "Scalar"
        self["attributes"]["_arrays"][name] = {"type": kind, "attributes": described | attributes}
        self["attributes"]["symbols"] |= dict.fromkeys(re.findall(r"\b[A-Z]\b", shape), "int64")

    def file(self, plait):
        return plait.write(json.dumps(self), "program.sdfg")

    def run(self, plait, target="interp", **arrays):
        return plait.run(self.file(plait), arrays, target=target)

    def plan(self, plait, *flags):
        return plait.ok("opt", self.file(plait), "--until", "validate", *flags).stdout

    def error(self, plait):
        return plait.fails("check", self.file(plait))
