"""Loads compressed-tensors weights by expanding them once, which a CPU then runs at full speed."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from .options import Json, StartupError


def load(kind: Any, folder: Path, config: Json) -> tuple[Any, Json]:
    """Return the model and the report of its loading, as from_pretrained does."""
    plain = dict(config)
    scheme = plain.pop("quantization_config")
    if scheme.get("quant_method") != "compressed-tensors":
        raise StartupError(f"Unknown quantization method: {scheme.get('quant_method')}.")
    tensors = {name: value for shard in folder.glob("*.safetensors") for name, value in load_file(shard).items()}
    scaled = {name.removesuffix(".weight_scale") for name in tensors if name.endswith(".weight_scale")}
    for layer in scaled:
        expand(tensors, layer)
    network, report = kind.from_pretrained(
        None, config=kind.config_class(**plain), state_dict=tensors, dtype=torch.float32, output_loading_info=True
    )

    # vLLM goes by the ignore list, whatever the tensors say.
    for layer, module in network.named_modules():
        if isinstance(module, torch.nn.Linear) and (layer in scaled) == ignored(layer, scheme.get("ignore", [])):
            raise StartupError(f"The ignore list of quantization_config and the tensors disagree on {layer}.")
    return network, report


def ignored(layer: str, patterns: list[str]) -> bool:
    return any(re.match(pattern[3:], layer) if pattern.startswith("re:") else pattern == layer for pattern in patterns)


def expand(tensors: dict[str, torch.Tensor], layer: str) -> None:
    if (packed := tensors.pop(f"{layer}.weight_packed", None)) is not None:
        from compressed_tensors import unpack_from_int32

        values = unpack_from_int32(packed, 4, torch.Size(tensors.pop(f"{layer}.weight_shape").tolist()))
    else:
        values = tensors[f"{layer}.weight"]
    scale = tensors.pop(f"{layer}.weight_scale").float()
    tensors[f"{layer}.weight"] = values.float() * scale.repeat_interleave(values.shape[1] // scale.shape[1], dim=1)
