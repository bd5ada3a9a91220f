"""vLLM's routes, in the shapes that it gives them."""

import itertools
import time
import uuid
from collections.abc import Callable, Iterator

from .model import Choice, Model
from .options import Json
from .request import Refusal, Sampling, read_sampling
from .server import Reply, Route

# Shapes a choice's text, and its tokens from the given position on.
Shape = Callable[[Choice, str, int], Json]


class Api:
    def __init__(self, model: Model, names: list[str], reply_seconds: float) -> None:
        self.model = model
        self.names = names
        self.reply_seconds = reply_seconds

    def routes(self, pooling: bool) -> dict[str, Route]:
        posts: dict[str, Route] = {"/tokenize": self.tokenize, "/detokenize": self.detokenize}
        if pooling:
            posts["/classify"] = self.classify
        else:
            posts |= {"/v1/completions": self.complete, "/v1/chat/completions": self.chat}
        return {"GET /health": lambda _: {}, "GET /v1/models": self.models} | {
            f"POST {path}": self.for_this_model(route) for path, route in posts.items()
        }

    def for_this_model(self, route: Route) -> Route:
        def checked(body: Json) -> Reply:
            if body.get("model") and body["model"] not in self.names:
                raise Refusal(f"The model `{body['model']}` does not exist.", 404)
            return route(body)

        return checked

    def models(self, _: Json) -> Json:
        card = {"object": "model", "owned_by": "vllm", "max_model_len": self.model.length}
        return {"object": "list", "data": [{"id": name} | card for name in self.names]}

    def tokenize(self, body: Json) -> Json:
        tokens = self.chat_tokens(body) if "messages" in body else self.text_tokens(body["prompt"], body)
        return {"count": len(tokens), "max_model_len": self.model.length, "tokens": tokens}

    def detokenize(self, body: Json) -> Json:
        return {"prompt": self.model.decode(body["tokens"])}

    def text_tokens(self, text: str, body: Json) -> list[int]:
        return self.model.encode(text, body.get("add_special_tokens", True))

    def chat_tokens(self, body: Json) -> list[int]:
        if not self.model.tokenizer.chat_template:
            raise Refusal("The default chat template is no longer allowed, so you must provide a chat template.")
        text = self.model.tokenizer.apply_chat_template(
            body["messages"],
            tokenize=False,
            add_generation_prompt=body.get("add_generation_prompt", True),
            continue_final_message=body.get("continue_final_message", False),
            **body.get("chat_template_kwargs") or {},
        )
        return self.model.encode(text, body.get("add_special_tokens", False))

    def fit(self, tokens: list[int], body: Json, side: str, output: int) -> list[int]:
        """Truncate as the request asks, by default on the given side, and check the context length."""
        if keep := body.get("truncate_prompt_tokens"):
            keep = self.model.length - output if keep < 0 else keep
            tokens = tokens[-keep:] if (body.get("truncation_side") or side) == "left" else tokens[:keep]
        if not tokens:
            raise Refusal("The prompt cannot be empty.")
        if len(tokens) + output > self.model.length:
            raise Refusal(
                f"This model's maximum context length is {self.model.length} tokens. However, you requested "
                f"{output} output tokens and your prompt contains {len(tokens)} input tokens."
            )
        return tokens

    def classify(self, body: Json) -> Json:
        if "messages" in body:
            inputs = [self.chat_tokens({"add_generation_prompt": False} | body)]
        else:
            texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
            inputs = [self.text_tokens(text, body) for text in texts]
        inputs = [self.fit(tokens, body, "right", 0) for tokens in inputs]
        time.sleep(self.reply_seconds)
        data = []
        for index, tokens in enumerate(inputs):
            label, probs = self.model.classify(tokens, body.get("use_activation", True))
            data.append({"index": index, "label": label, "probs": probs, "num_classes": len(probs)})
        return self.envelope("list") | {"data": data, "usage": usage(sum(map(len, inputs)), 0)}

    def complete(self, body: Json) -> Reply:
        prompt = body["prompt"]
        sampling = read_sampling(body, default_max_tokens=16)

        def shape(choice: Choice, text: str, start: int) -> Json:
            return {"text": text, "logprobs": None if sampling.logprobs is None else self.logprobs(choice, start)}

        tokens = self.text_tokens(prompt, body) if isinstance(prompt, str) else prompt
        return self.answer(body, tokens, sampling, "text_completion", shape)

    def logprobs(self, choice: Choice, start: int) -> Json:
        pieces = [self.model.decode([token]) for token in choice.tokens]
        return {
            "tokens": pieces[start:],
            "token_logprobs": choice.logprobs[start:],
            "top_logprobs": [
                {self.model.decode([token]): logprob for token, logprob in best.items()}
                for best in choice.alternatives[start:]
            ],
            "text_offset": list(itertools.accumulate(map(len, pieces), initial=0))[start:-1],
        }

    def chat(self, body: Json) -> Reply:
        tokens = self.chat_tokens(body)
        limit = body.get("max_completion_tokens", body.get("max_tokens"))
        sampling = read_sampling(body | {"max_tokens": limit}, max(1, self.model.length - len(tokens)))
        kind, key = ("chat.completion.chunk", "delta") if body.get("stream") else ("chat.completion", "message")
        return self.answer(
            body, tokens, sampling, kind, lambda _, text, __: {key: {"role": "assistant", "content": text}}
        )

    def answer(self, body: Json, prompt: list[int], sampling: Sampling, kind: str, shape: Shape) -> Reply:
        prompt = self.fit(prompt, body, "left", sampling.max_tokens)
        time.sleep(self.reply_seconds)
        envelope = self.envelope(kind)
        steps = self.model.sample(prompt, sampling)

        def entry(choice: Choice, text: str, start: int) -> Json:
            ending = {"index": choice.index, "finish_reason": choice.finish_reason, "stop_reason": choice.stop_reason}
            return ending | shape(choice, text, start)

        def events() -> Iterator[Json]:
            sent, count = [0] * sampling.n, 0
            for choice in steps:
                text = settled(choice, sampling)[sent[choice.index] :]
                sent[choice.index] += len(text)
                count += 1
                yield envelope | {"choices": [entry(choice, text, len(choice.tokens) - 1)]}
            if (body.get("stream_options") or {}).get("include_usage"):
                yield envelope | {"choices": [], "usage": usage(len(prompt), count)}

        if body.get("stream"):
            return events()
        choices = {choice.index: choice for choice in steps}.values()
        return envelope | {
            "choices": [entry(choice, choice.text, 0) for choice in choices],
            "usage": usage(len(prompt), sum(len(choice.tokens) for choice in choices)),
        }

    def envelope(self, kind: str) -> Json:
        return {"id": uuid.uuid4().hex, "object": kind, "created": int(time.time()), "model": self.names[0]}


def settled(choice: Choice, sampling: Sampling) -> str:
    """Return the text that later tokens cannot change, or turn into a stop string."""
    if choice.finish_reason:
        return choice.text
    text = choice.text.rstrip("\N{REPLACEMENT CHARACTER}")
    return text[: max(0, len(text) - max(map(len, sampling.stop), default=1) + 1)]


def usage(prompt: int, completion: int) -> Json:
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
