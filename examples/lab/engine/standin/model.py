"""A loaded model: sampling from it, and classifying with it."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers

from . import quantised
from .options import Json, StartupError
from .request import Sampling


@dataclass
class Choice:
    """One sample so far."""

    index: int
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    alternatives: list[dict[int, float]] = field(default_factory=list)
    text: str = ""
    finish_reason: str | None = None
    stop_reason: str | int | None = None


class Model:
    def __init__(self, folder: Path, config: Json, length: int) -> None:
        architectures = config.get("architectures", [])
        kind = getattr(transformers, architectures[0], None) if architectures else None
        if kind is None:
            raise StartupError(f"Model architectures {architectures} are not supported for now.")
        # Most CPUs have no fast 16-bit arithmetic.
        if "quantization_config" in config:
            self.network, report = quantised.load(kind, folder, config)
        else:
            self.network, report = kind.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        self.network.requires_grad_(False)
        # transformers would fill these at random, and the model would still answer.
        if missing := report["missing_keys"]:
            raise StartupError(f"Following weights were not initialized from checkpoint: {sorted(missing)}")
        tokenizers: Any = transformers.AutoTokenizer
        self.tokenizer = tokenizers.from_pretrained(folder)
        self.length = length
        ends = config.get("eos_token_id")
        self.ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)
        return tokens

    def decode(self, tokens: list[int], skip_special_tokens: bool = False) -> str:
        text: str = self.tokenizer.backend_tokenizer.decode(tokens, skip_special_tokens=skip_special_tokens)
        return text

    def classify(self, tokens: list[int], activation: bool) -> tuple[str, list[float]]:
        logits = self.network(torch.tensor([tokens])).logits[0]
        if activation:
            logits = logits.softmax(0) if len(logits) > 1 else logits.sigmoid()
        return self.network.config.id2label[int(logits.argmax())], logits.tolist()

    def sample(self, prompt: list[int], sampling: Sampling) -> Iterator[Choice]:
        """Yield a choice each time that it grows. All share one pass over the prompt."""
        random = torch.Generator().manual_seed(secrets.randbits(63) if sampling.seed is None else sampling.seed)
        choices = [Choice(index) for index in range(sampling.n)]
        output = self.network(torch.tensor([prompt]), use_cache=True, logits_to_keep=1)
        cache = output.past_key_values
        cache.batch_repeat_interleave(sampling.n)
        logits = output.logits[:, -1].expand(sampling.n, -1)
        counts = torch.zeros(logits.shape)
        while True:
            tokens = pick(penalise(logits, counts, prompt, sampling), sampling, random)
            counts.scatter_add_(1, tokens, torch.ones(tokens.shape))
            for choice, (token,), logprobs in zip(choices, tokens.tolist(), logits.log_softmax(-1), strict=True):
                if choice.finish_reason is None:
                    self.extend(choice, token, logprobs, sampling)
                    yield choice
            if all(choice.finish_reason for choice in choices):
                return
            logits = self.network(tokens, past_key_values=cache, use_cache=True).logits[:, -1]

    def extend(self, choice: Choice, token: int, logprobs: torch.Tensor, sampling: Sampling) -> None:
        choice.tokens.append(token)
        if sampling.logprobs is not None:
            choice.logprobs.append(float(logprobs[token]))
            best = [token, *logprobs.topk(sampling.logprobs).indices.tolist()]
            choice.alternatives.append({other: float(logprobs[other]) for other in best})

        if token in self.ends and not sampling.ignore_eos:
            choice.finish_reason = "stop"
        elif token in sampling.stop_token_ids:
            choice.finish_reason, choice.stop_reason = "stop", token
        else:
            choice.text = self.decode(choice.tokens, sampling.skip_special_tokens)
            if found := [(choice.text.index(stop), stop) for stop in sampling.stop if stop in choice.text]:
                at, choice.stop_reason = min(found)
                choice.text, choice.finish_reason = choice.text[:at], "stop"
            elif len(choice.tokens) >= sampling.max_tokens:
                choice.finish_reason = "length"


def penalise(logits: torch.Tensor, counts: torch.Tensor, prompt: list[int], sampling: Sampling) -> torch.Tensor:
    if (penalty := sampling.repetition_penalty) != 1:
        seen = counts > 0
        seen[:, prompt] = True
        logits = torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)
    return logits - sampling.frequency_penalty * counts - sampling.presence_penalty * (counts > 0)


def pick(logits: torch.Tensor, sampling: Sampling, random: torch.Generator) -> torch.Tensor:
    """Return one token for each row, as a column."""
    if sampling.temperature == 0:
        return logits.argmax(-1, keepdim=True)
    width = logits.shape[-1]
    best, tokens = logits.topk(min(sampling.top_k, width) if sampling.top_k > 0 else width)
    chances = (best / sampling.temperature).softmax(-1)
    dropped = (chances < sampling.min_p * chances[:, :1]) | (chances.cumsum(-1) - chances > sampling.top_p)
    return tokens.gather(-1, torch.multinomial(chances.masked_fill(dropped, 0), 1, generator=random))
