"""export.py REPOSITORY OUT: exports a Hugging Face text model with dynamic batch and sequence sizes."""

import sys
from typing import Any

import torch
import transformers


class HiddenStates(torch.nn.Module):
    def __init__(self, repository: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(repository, attn_implementation="eager")
        self.model.config.use_cache = False

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def main() -> None:
    tokens = torch.ones(2, 8, dtype=torch.int64)
    names = ["input_ids", "attention_mask", "last_hidden_state"]
    torch.onnx.export(
        HiddenStates(sys.argv[1]).eval(),
        (tokens, tokens.clone()),
        sys.argv[2],
        input_names=names[:2],
        output_names=names[2:],
        dynamic_axes={name: {0: "batch", 1: "sequence"} for name in names},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
