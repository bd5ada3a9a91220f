"""Fetches an s3:// model, where vLLM would stream it, with the same variables."""

import hashlib
import hmac
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlencode, urlsplit

from .options import StartupError


def download(uri: str) -> Path:
    from xml.etree import ElementTree

    bucket, _, prefix = uri.removeprefix("s3://").partition("/")
    folder = Path(tempfile.mkdtemp())
    try:
        with get(f"/{bucket}", urlencode({"list-type": 2, "prefix": prefix})) as listing:
            keys = [key.text or "" for key in ElementTree.parse(listing).iterfind(".//{*}Key")]
        for key in keys:
            name = key.removeprefix(prefix).lstrip("/")
            if "/" not in name:
                with get(quote(f"/{bucket}/{key}")) as source, (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (OSError, KeyError) as error:
        raise StartupError(f"Could not read {uri}: {error!r}") from None
    return folder


def get(path: str, query: str = "") -> IO[bytes]:
    """Send a GET in path style, signed with Signature Version 4."""
    from urllib.request import Request, urlopen

    endpoint = os.environ["AWS_ENDPOINT_URL"].rstrip("/")
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = [now[:8], os.environ.get("AWS_REGION", "us-east-1"), "s3", "aws4_request"]
    headers = {"host": urlsplit(endpoint).netloc, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
    names = ";".join(headers)
    request = "\n".join(["GET", path, query, *map(":".join, headers.items()), "", names, "UNSIGNED-PAYLOAD"])
    summary = "\n".join(["AWS4-HMAC-SHA256", now, "/".join(scope), hashlib.sha256(request.encode()).hexdigest()])
    signature = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope, summary]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={os.environ['AWS_ACCESS_KEY_ID']}/{'/'.join(scope)}, "
        f"SignedHeaders={names}, Signature={signature.hex()}"
    )
    response: IO[bytes] = urlopen(Request(f"{endpoint}{path}?{query}", headers=headers), timeout=60)
    return response
