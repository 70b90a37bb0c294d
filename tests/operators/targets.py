"""Draws targets that lack operators, or refuse some of their forms."""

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
    ("Div", 'operands.A.type = ["int8", "uint8", "int16", "uint16", "int32"]'),
    ("ReduceMax ReduceMin", 'operands.data.type = "bool"'),
    ("ScatterElements ScatterND", 'attributes.reduction = "mean"'),
]


class Target:
    def __init__(self, rng, operator, others):
        forms = [condition for operators, condition in FORMS if operator in operators.split()]
        self.clauses = [(operator, rng.choice(forms))] if forms and rng.random() < 0.5 else []
        self.absent = set(rng.sample(others, rng.choice([0, 0, 3, 12])))
        if not self.clauses:
            self.absent.add(operator)

    def text(self):
        lines = ["format = 1", 'name = "drawn"', *(f'ops."{name}".absent = true' for name in sorted(self.absent))]
        for name, condition in self.clauses:
            lines += [] if name in self.absent else [f"[[ops.{name}.refuse]]", condition]
        return "\n".join(lines) + "\n"
