"""Starts the server. Whatever can fail does so before PyTorch is imported."""

import os
import signal
import sys
from pathlib import Path

from . import streamer
from .faults import Faults
from .options import StartupError, check, parse, read_config


def main() -> None:
    # A container's first process ignores every signal for which it has no handler.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    options = parse(sys.argv[1:])
    try:
        streamed = options.load_format == "runai_streamer" and options.model.startswith("s3://")
        folder = streamer.download(options.model) if streamed else Path(options.model)
        config = read_config(folder)
        length = check(options, config)
        faults = Faults.read(config)
        print(f"INFO Starting to load model {options.model}...", flush=True)
        faults.while_loading()

        from . import preload  # noqa: F401
        from .api import Api
        from .model import Model
        from .server import serve

        model = Model(folder, config, length)
    except StartupError as error:
        print(f"ERROR ValueError: {error}", file=sys.stderr)
        sys.exit("RuntimeError: Engine core initialization failed. See root cause above.")

    api = Api(model, options.served_model_name, faults.reply_seconds)
    serve(options.host, options.port, api.routes(pooling=options.runner == "pooling"))
