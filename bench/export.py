"""export.py KIND REPOSITORY OUT: exports a Hugging Face model with PyTorch's tracer, with dynamic sizes."""

import sys
from collections.abc import Callable
from typing import Any

import torch
import transformers

TOKENS = torch.ones(2, 8, dtype=torch.int64)
SEQUENCE = {0: "batch", 1: "sequence"}
# A name, an example and the dynamic axes of each input.
Inputs = list[tuple[str, Any, dict[int, str]]]
Outputs = Callable[..., dict[str, Any]]


def text(repository: str) -> tuple[Any, Inputs, Outputs]:
    model = transformers.AutoModel.from_pretrained(repository, attn_implementation="eager")
    model.config.use_cache = False
    inputs = [("input_ids", TOKENS, SEQUENCE), ("attention_mask", TOKENS.clone(), SEQUENCE)]
    return model, inputs, lambda ids, mask: {"last_hidden_state": model(ids, attention_mask=mask).last_hidden_state}


def decoder(repository: str) -> tuple[Any, Inputs, Outputs]:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, torch_dtype=torch.float32)
    config = model.config
    cache = torch.zeros(2, config.num_key_value_heads, 3, config.head_dim)
    names = [f"{layer}.{kind}" for layer in range(config.num_hidden_layers) for kind in ("key", "value")]
    inputs = [
        ("input_ids", TOKENS, SEQUENCE),
        ("attention_mask", torch.ones(2, 11, dtype=torch.int64), {0: "batch", 1: "total"}),
        ("position_ids", TOKENS.clone(), SEQUENCE),
        *((f"past.{name}", cache.clone(), {0: "batch", 2: "past"}) for name in names),
    ]

    def outputs(ids: Any, mask: Any, positions: Any, *past: Any) -> dict[str, Any]:
        layers = transformers.DynamicCache.from_legacy_cache(tuple(zip(past[::2], past[1::2], strict=True)))
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=layers)
        present = [each for layer in result.past_key_values.to_legacy_cache() for each in layer]
        return {"logits": result.logits} | {f"present.{name}": each for name, each in zip(names, present, strict=True)}

    return model, inputs, outputs


def speech(repository: str) -> tuple[Any, Inputs, Outputs]:
    model = transformers.WhisperModel.from_pretrained(repository).encoder
    inputs = [("input_features", torch.zeros(1, 80, 3000), {0: "batch"})]
    return model, inputs, lambda features: {"last_hidden_state": model(features).last_hidden_state}


def detector(repository: str) -> tuple[Any, Inputs, Outputs]:
    model = transformers.DetrForObjectDetection.from_pretrained(repository, use_pretrained_backbone=False)
    inputs = [("pixel_values", torch.zeros(1, 3, 64, 96), {0: "batch", 2: "height", 3: "width"})]
    return model, inputs, lambda pixels: dict(list(model(pixels).items())[:2])


class Traced(torch.nn.Module):
    def __init__(self, model: Any, outputs: Outputs) -> None:
        super().__init__()
        self.model, self.outputs = model, outputs

    def forward(self, *inputs: Any) -> Any:
        return tuple(self.outputs(*inputs).values())


def main() -> None:
    kind, repository, path = sys.argv[1:]
    model, inputs, outputs = {each.__name__: each for each in (text, decoder, speech, detector)}[kind](repository)
    examples = tuple(example for _, example, _ in inputs)
    with torch.no_grad():
        torch.onnx.export(
            Traced(model, outputs).eval(),
            examples,
            path,
            input_names=[name for name, _, _ in inputs],
            output_names=list(outputs(*examples)),
            dynamic_axes={name: axes for name, _, axes in inputs},
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    main()
