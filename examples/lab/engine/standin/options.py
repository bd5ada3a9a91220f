"""The command line, and the start-up checks that need only config.json."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class StartupError(Exception):
    """A reason not to start, worded as vLLM words it."""


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="vllm")
    serve = parser.add_subparsers(required=True).add_parser("serve")
    serve.add_argument("model")
    serve.add_argument("--served-model-name", nargs="+")
    serve.add_argument("--host", default="")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--runner", choices=["auto", "generate", "pooling"], default="auto")
    serve.add_argument("--max-model-len", type=int)
    serve.add_argument("--tensor-parallel-size", "-tp", type=int, default=1)
    serve.add_argument("--load-format", choices=["auto", "safetensors", "runai_streamer"], default="auto")

    gpu = serve.add_argument_group("accepted, but without effect here")
    gpu.add_argument("--gpu-memory-utilization", type=float)
    gpu.add_argument("--model-loader-extra-config", type=json.loads)
    for flag in ("max-num-seqs", "max-num-batched-tokens"):
        gpu.add_argument(f"--{flag}", type=int)
    for flag in ("dtype", "kv-cache-dtype", "generation-config"):
        gpu.add_argument(f"--{flag}")
    for flag in (
        "enable-expert-parallel",
        "enable-prefix-caching",
        "enforce-eager",
        "language-model-only",
        "trust-remote-code",
    ):
        gpu.add_argument(f"--{flag}", action=argparse.BooleanOptionalAction)

    options = parser.parse_args(argv)
    options.served_model_name = options.served_model_name or [options.model]
    return options


def read_config(folder: Path) -> Json:
    try:
        config: Json = json.loads((folder / "config.json").read_text())
    except OSError:
        raise StartupError(f"Invalid repository ID or local directory specified: '{folder}'.") from None
    return config


def check(options: argparse.Namespace, config: Json) -> int:
    """Refuse what vLLM refuses at start-up, and return the context length."""
    if "://" in os.environ.get("VLLM_PORT", ""):
        raise StartupError(f"VLLM_PORT '{os.environ['VLLM_PORT']}' appears to be a URI.")

    config = config.get("text_config", config)
    tp = options.tensor_parallel_size
    heads = config.get("num_attention_heads", 1)
    if heads % tp:
        raise StartupError(
            f"Total number of attention heads ({heads}) must be divisible by tensor parallel size ({tp})."
        )
    kv_heads = config.get("num_key_value_heads", heads)
    if max(kv_heads, tp) % min(kv_heads, tp):
        raise StartupError(f"Total number of KV heads ({kv_heads}) must be divisible by tensor parallel size ({tp}).")

    longest = int(config.get("max_position_embeddings") or config.get("n_positions") or 2048)
    length: int = options.max_model_len or longest
    if length > longest:
        raise StartupError(
            f"User-specified max_model_len ({length}) is greater than the derived max_model_len "
            f"(max_position_embeddings={longest} in model's config.json)."
        )
    return length
