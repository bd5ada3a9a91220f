"""Puts command lines and request bodies to vLLM's own parsers.

Reads a JSON list of cases from the first file, and writes to the second what
vLLM holds against each one: an empty text if nothing.
"""

import contextlib
import io
import json
import os
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import vllm
from pydantic import TypeAdapter
from vllm import envs
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.pooling.classify.protocol import ClassificationRequest
from vllm.entrypoints.serve.tokenize.protocol import DetokenizeRequest, TokenizeRequest
from vllm.utils.argparse_utils import FlexibleArgumentParser

ROUTES: dict[str, TypeAdapter[Any]] = {
    "/v1/completions": TypeAdapter(CompletionRequest),
    "/v1/chat/completions": TypeAdapter(ChatCompletionRequest),
    "/tokenize": TypeAdapter(TokenizeRequest),
    "/detokenize": TypeAdapter(DetokenizeRequest),
    "/classify": TypeAdapter(ClassificationRequest),
}

SERVE = ServeSubcommand()
PARSER = FlexibleArgumentParser(prog="vllm")
SERVE.subparser_init(PARSER.add_subparsers(dest="subparser"))


def check_command(args: list[str], env: dict[str, str]) -> None:
    parsed = PARSER.parse_args(args)
    SERVE.validate(parsed)
    for name in env:
        if name.startswith("VLLM_"):
            getattr(envs, name)


def check_request(path: str, body: dict[str, Any]) -> None:
    request = ROUTES[path].validate_python(body)
    # The server would take such a request, and ignore what it does not know.
    if request.model_extra:
        raise ValueError(f"ignored fields: {sorted(request.model_extra)}")
    if hasattr(request, "to_sampling_params"):
        request.to_sampling_params(body.get("max_tokens", 16), {})


def objection(case: dict[str, Any]) -> str:
    env = case.get("env", {})
    printed = io.StringIO()
    try:
        with patch.dict(os.environ, env), contextlib.redirect_stderr(printed):
            if "args" in case:
                check_command(case["args"], env)
            else:
                check_request(case["path"], case["body"])
    except SystemExit:
        return printed.getvalue().splitlines()[-1]
    except Exception as error:  # noqa: BLE001
        return f"{type(error).__name__}: {error}"
    return ""


if __name__ == "__main__":
    os.environ.pop("VLLM_MAX_STOP_STRINGS", None)
    cases = json.loads(Path(sys.argv[1]).read_text())
    answers = {"version": vllm.__version__, "objections": list(map(objection, cases))}
    Path(sys.argv[2]).write_text(json.dumps(answers))
