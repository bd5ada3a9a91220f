"""HTTP: JSON in, and JSON or server-sent events out."""

import json
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .options import Json
from .request import Refusal

Reply = Json | Iterator[Json]
Route = Callable[[Json], Reply]


class Server(ThreadingHTTPServer):
    request_queue_size = 512
    routes: dict[str, Route]


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            route = self.server.routes.get(f"{self.command} {self.path}")
            if route is None:
                raise Refusal("Not Found", 404)
            reply = route(json.loads(text or "{}"))
        except Refusal as error:
            self.send_failure(error.status, str(error))
        except (KeyError, TypeError, ValueError) as error:
            self.send_failure(400, f"The request is malformed: {error!r}")
        except Exception as error:  # noqa: BLE001 (a server answers 500 and carries on)
            traceback.print_exc()
            self.send_failure(500, repr(error))
        else:
            if isinstance(reply, dict):
                self.send_json(200, reply)
            else:
                self.send_events(reply)

    do_GET = do_POST

    def send_failure(self, status: int, message: str) -> None:
        self.log_error("%s", message)
        kind = {400: "BadRequestError", 404: "NotFoundError"}.get(status, "InternalServerError")
        self.send_json(status, {"error": {"message": message, "type": kind, "param": None, "code": status}})

    def send_json(self, status: int, reply: Json) -> None:
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_events(self, events: Iterator[Json]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for event in events:
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if self.path != "/health":
            super().log_request(code, size)


def serve(host: str, port: int, routes: dict[str, Route]) -> None:
    server = Server((host, port), Handler)
    server.routes = routes
    print("INFO Application startup complete.", flush=True)
    server.serve_forever(poll_interval=60)
