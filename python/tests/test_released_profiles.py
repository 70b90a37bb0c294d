"""The profiles of the first release mean what they did. meanings.json holds that release's answers.

But for one, which was wrong: its measured profiles said that a Gather takes a scalar as its data.
"""

import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest
import tensoropt

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/project/released"


def meaning_of(profile):
    meaning = {}
    for model in sorted((ROOT / "testdata/models").glob("*.onnx")):
        found = tensoropt.check(model, target=profile).violations
        facts = sorted((each.kind, each.blocking, each.op, each.node, each.reason) for each in found)
        meaning[model.stem] = f"{dict(Counter(fact[0] for fact in facts))} {digest(facts)}"
    operators = tensoropt.report(target=profile)["targets"][0]["operators"]
    return meaning | {"scalars": digest([each for each in operators if each["op"] in OLD_OPERATORS])}


def digest(facts):
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


OLD_OPERATORS = {"Add", "Cast", "Clip", "Concat", "Conv", "Expand", "Gather", "MatMul", "PRelu", "Reshape", "Where"}


@pytest.mark.parametrize("name", json.loads((RELEASED / "meanings.json").read_text()))
def test_a_released_profile_means_what_it_did(name, tmp_path):
    # The built-in profile that one extends has gained facts since.
    text = (RELEASED / "targets" / name).read_text()
    (tmp_path / name).write_text(text.replace('extends = "webnn"', f"extends = '{RELEASED}/targets/webnn.toml'"))
    assert meaning_of(tmp_path / name) == json.loads((RELEASED / "meanings.json").read_text())[name]
