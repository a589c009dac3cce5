"""Keys that name a piece of work by everything that it depends on."""

import hashlib
import json
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent


def digest(*parts: object) -> str:
    """A 128-bit key for bytes and for anything that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hashed.update(len(content).to_bytes(8) + content)
    return hashed.hexdigest()[:32]


@cache
def source_digest(*paths: str) -> str:
    """A key for these files and folders of the package, wherever it is installed."""
    roots = [_PACKAGE / path for path in paths]
    files = sorted(file for root in roots for file in (root, *root.rglob("*")) if file.is_file())
    return digest(*(file.read_bytes() for file in files if "__pycache__" not in file.parts))
