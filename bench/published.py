"""Models from Hugging Face, each with real inputs beside it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from bench.measure import ROOT
from bench.running import Feed
from bench.sections import Setting, log

TOKENS = np.arange(5, 21, dtype=np.int64)[None]
TEXT: Feed = {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS), "token_type_ids": np.zeros_like(TOKENS)}
# With both noise scales at 0, the voice is the same each time.
PIPER: Feed = {"input": TOKENS, "input_lengths": np.array([TOKENS.size]), "scales": np.array([0, 1, 0], np.float32)}
KOKORO: Feed = {
    "input_ids": TOKENS[:, :4],
    "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
    "speed": np.array([2], np.float32),
}

DOWNLOADS = {
    "all-MiniLM-L6-v2": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", TEXT),
    "piper-ljspeech-medium": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", PIPER),
    "Kokoro-82M": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", KOKORO),
}
EXPORTS = {"bert-base-uncased": "google-bert/bert-base-uncased", "gpt2": "openai-community/gpt2"}


def place_of(name: str, feed: Feed, setting: Setting) -> Path:
    folder = setting.cache / "published"
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / f"{name}.inputs0.npz", **feed)
    return folder / f"{name}.onnx"


def export_models(setting: Setting) -> None:
    for name, repository in EXPORTS.items():
        path = place_of(name, TEXT, setting)
        if not path.exists():
            log("exporting", repository)
            python = setting.cache / "torch" / "bin" / "python"
            subprocess.run([python, "-I", ROOT / "bench" / "export.py", repository, f"{path}.part"], check=True)
            Path(f"{path}.part").rename(path)


def published_models(setting: Setting) -> list[Path]:
    """Downloads what is missing. Exports are among them once export_models has made them."""
    paths = []
    for name, (repository, file, feed) in list(DOWNLOADS.items())[: 1 if setting.small else None]:
        paths.append(place_of(name, feed, setting))
        if not paths[-1].exists():
            log("downloading", repository)
            shutil.copyfile(hf_hub_download(repository, file), f"{paths[-1]}.part")
            Path(f"{paths[-1]}.part").rename(paths[-1])
    exported = [place_of(name, TEXT, setting) for name in EXPORTS if not setting.small]
    return paths + [path for path in exported if path.exists()]
