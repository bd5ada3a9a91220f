"""Reads request bodies, refusing what vLLM refuses."""

import math
import os
from dataclasses import dataclass
from typing import Any

from .options import Json


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Sampling:
    n: int
    max_tokens: int
    temperature: float
    top_p: float
    top_k: int
    min_p: float
    presence_penalty: float
    frequency_penalty: float
    repetition_penalty: float
    seed: int | None
    logprobs: int | None
    stop: list[str]
    stop_token_ids: list[int]
    ignore_eos: bool
    skip_special_tokens: bool


def number(body: Json, name: str, kind: type[float], default: float | None, low: float, high: float = math.inf) -> Any:
    value = body.get(name)
    if value is None:
        return default
    if not isinstance(value, (int, kind)) or not low <= value <= high:
        raise Refusal(f"{name} must be of type {kind.__name__} and in [{low}, {high}], got {value!r}.")
    return value


def read_sampling(body: Json, default_max_tokens: int) -> Sampling:
    stop = body.get("stop") or []
    stop = [stop] if isinstance(stop, str) else stop
    if len(stop) > (limit := int(os.environ.get("VLLM_MAX_STOP_STRINGS", "4"))):
        raise Refusal(f"stop must have at most {limit} items, got {len(stop)}.")
    if "" in stop:
        raise Refusal("stop cannot contain an empty string.")
    if body.get("stream_options") and not body.get("stream"):
        raise Refusal("Stream options can only be defined when `stream=True`.")
    above_zero = math.ulp(0)
    sampling = Sampling(
        n=number(body, "n", int, 1, 1),
        max_tokens=number(body, "max_tokens", int, default_max_tokens, 1),
        temperature=number(body, "temperature", float, 1, 0, 2),
        top_p=number(body, "top_p", float, 1, above_zero, 1),
        top_k=number(body, "top_k", int, 0, -1),
        min_p=number(body, "min_p", float, 0, 0, 1),
        presence_penalty=number(body, "presence_penalty", float, 0, -2, 2),
        frequency_penalty=number(body, "frequency_penalty", float, 0, -2, 2),
        repetition_penalty=number(body, "repetition_penalty", float, 1, above_zero),
        seed=number(body, "seed", int, None, -(2**63), 2**63 - 1),
        logprobs=number(body, "logprobs", int, None, 0, 20),
        stop=stop,
        stop_token_ids=body.get("stop_token_ids") or [],
        ignore_eos=body.get("ignore_eos", False),
        skip_special_tokens=body.get("skip_special_tokens", True),
    )
    if sampling.temperature == 0 and sampling.n > 1:
        raise Refusal(f"n must be 1 when using greedy sampling, got {sampling.n}.")
    return sampling
