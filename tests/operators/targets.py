"""Draws targets that lack operators, or refuse some of their forms."""

import re

# Operators -> the condition of a refuse clause.
FORMS = [
    ("Add Mul Equal And Or Xor Sub Div", "operands.A.constant = true"),
    ("Max Min Sum Mean", "inputs = { min = 3 }"),
    ("Conv MaxPool AveragePool", 'attributes.auto_pad = { not = "NOTSET" }'),
    ("Conv MaxPool AveragePool", 'attributes.pads = "uneven"'),
    ("Conv ConvTranspose", "attributes.group = { min = 2 }"),
    ("AveragePool", "attributes.count_include_pad = 1"),
    ("Pad", 'attributes.mode = ["reflect", "edge", "wrap"]'),
    ("Slice", "operands.steps.value = { not = 1 }"),
    (
        "Squeeze Unsqueeze ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum",
        "attributes.axes = { length = { min = 2 } }",
    ),
    ("ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", 'attributes.axes = "inner"'),
    ("Softmax LogSoftmax Hardmax LpNormalization", 'attributes.axis = "inner"'),
    ("MatMul", "operands.A.rank = { min = 3 }"),
    ("MatMul", "operands.A.rank = { min = 4 }"),
    ("MatMul", 'operands.A.type = ["int32", "int64"]'),
    ("Mod", "attributes.fmod = 0"),
    ("Add Div Mul Sub", 'operands.A.type = ["int8", "uint8", "int16", "uint16", "int32"]'),
    ("ReduceMax ReduceMin", 'operands.data.type = "bool"'),
    ("ScatterElements ScatterND", 'attributes.reduction = "mean"'),
]

NO_RETYPING = f"avoid = {[f'retype-as-{name}' for name in ('uint8', 'int32', 'int64', 'float', 'double')]}"

# The rows that only a rare target leaves as the best: the operators that it lacks, and its other lines.
RARE_TARGETS = {
    "any-all-by-numbers": ("", ["[[ops.{op}.refuse]]", 'operands.data.type = "bool"', NO_RETYPING]),
    "constant-as-computed": (
        "Exp Mul Concat Expand MatMul",
        ["[[ops.{op}.refuse]]", "operands.input1.constant = true"],
    ),
    "pad-with-stated-value": ("", ["[[ops.Pad.refuse]]", "operands.constant_value.given = false"]),
    "comparison-by-steps": ("Equal Less Greater LessOrEqual GreaterOrEqual Not Clip", []),
    "transpose-in-two-steps": (
        "Gather",
        [
            "[[ops.Transpose.refuse]]",
            "attributes.perm = [2, 1, 0]",
            "[[ops.Transpose.refuse]]",
            "attributes.perm = [1, 2, 0]",
        ],
    ),
    "concat-of-computed-parts": ("Pad Cast", ["[[ops.Concat.refuse]]", "operands.input0.constant = true"]),
    "erf-by-cubic-tanh": ("{op} Exp Pow Clip Max Min Relu Less Greater LessOrEqual GreaterOrEqual", []),
    "gelu-by-sigmoid": ("{op} Erf Add Sub", []),
    "integer-matmul-by-floats": ("{op}", ['ops.MatMul.types = ["float"]']),
    "logic-by-integers": ("And Or Xor Not Where", [f'ops.{op}.types = ["int32"]' for op in ("Add", "Sub", "Mul")]),
    "mod-by-fmod": ("", ["[[ops.Mod.refuse]]", "attributes.fmod = 0"]),
    "range-by-table": ("Range CumSum Loop", []),
    "resize-by-expand": ("{op} Gather", []),
    "where-by-min-max": ("Where Gather GatherElements GatherND Add Sum", ["ops.Sub.operands.B.constant = true"]),
}


def named_in(row):
    return {name for word in re.findall(r"[A-Z]\w+", row["with"]) for name in (word, word.removesuffix("s"))}


class Target:
    """Refuses an operator, and leans towards one row of the table of lowerings by lacking what its rivals need."""

    def __init__(self, rng, operator, goal, table):
        self.rng, self.spared = rng, named_in(goal) | {operator, "Constant", "local.Wrapped"}
        every = {name for row in table for name in row["operators"]} | {"Exp", "Mul", "Concat", "Transpose", "Log"}
        rivals = {name for row in table if operator in row["operators"] for name in named_in(row)}
        self.rivals = rivals & every - self.spared
        self.absent = set(rng.sample(sorted(every - self.spared), rng.choice([0, 0, 0, 3, 12])))
        forms = [condition for operators, condition in FORMS if operator in operators.split()]
        self.clauses = [(operator, rng.choice(forms))] if forms and rng.random() < 0.5 else []
        if not self.clauses:
            self.absent.add(operator)
        self.lines = []
        if goal["name"] in RARE_TARGETS and rng.random() < 0.8:
            absent, lines = RARE_TARGETS[goal["name"]]
            self.absent, self.clauses = set(absent.format(op=operator).split()), []
            self.lines = [line.format(op=operator) for line in lines]
            self.spared |= every
        # Known sizes are otherwise folded before they could be lowered.
        self.flags = ["--skip=share-shapes"] if goal["name"] == "shape-by-constant" else []

    def take_away(self, emitted):
        """Without what served, the search must go on to its next choice."""
        served = emitted - self.absent - self.spared
        if served & self.rivals:
            self.absent |= served & self.rivals
        elif served:
            self.absent.add(self.rng.choice(sorted(served)))

    def text(self):
        lines = ["format = 1", 'name = "drawn"', *(f'ops."{name}".absent = true' for name in sorted(self.absent))]
        for name, condition in self.clauses:
            lines += [] if name in self.absent else [f"[[ops.{name}.refuse]]", condition]
        return "\n".join(lines + self.lines) + "\n"
