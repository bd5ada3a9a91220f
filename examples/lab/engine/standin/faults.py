"""Failures on request, so that tests can see what slipway makes of them."""

import json
import os
import sys
import time
from dataclasses import dataclass

from .options import Json, StartupError

MOST_MEMORY_MIB = 4096


@dataclass(frozen=True)
class Faults:
    """The keys of `lab_faults` in config.json, or of the JSON in LAB_FAULTS."""

    load_seconds: float = 0
    fatal_line: str = ""
    exit_code: int | None = None
    eat_memory: bool = False
    reply_seconds: float = 0

    @classmethod
    def read(cls, config: Json) -> "Faults":
        return cls(**config.get("lab_faults", {}) | json.loads(os.environ.get("LAB_FAULTS", "{}")))

    def while_loading(self) -> None:
        time.sleep(self.load_seconds)
        if self.fatal_line:
            raise StartupError(self.fatal_line)
        if self.exit_code is not None:
            sys.exit(self.exit_code)
        if self.eat_memory:
            eaten = [b"x" * (1 << 20) for _ in range(MOST_MEMORY_MIB)]
            raise StartupError(f"still alive after taking {len(eaten)} MiB: give the pod a lower memory limit")
