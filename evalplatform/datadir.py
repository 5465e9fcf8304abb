"""The folder that holds the SQLite file and the generated secret key."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def stored_secret_key(folder: Path) -> str:
    path = folder / "secret_key"
    if not path.exists():
        # Linking a finished file means that two processes starting together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()
