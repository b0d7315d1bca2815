"""Saves the stream of Evidence."""

import errno
import os
import tempfile
from pathlib import Path
from typing import Self

from ._errors import Unavailable
from ._messages import EvidenceResponse, Report


class Bundle:
    """A file that only its owner can read. It appears whole or not at all, and never in place of another."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._report: Report | None = None

    def __enter__(self) -> Self:
        self._require_absent()
        self._draft = tempfile.NamedTemporaryFile(dir=self._path.parent, prefix=".sandhold-evidence-", delete=False)
        return self

    def __exit__(self, *_: object) -> None:
        Path(self._draft.name).unlink(missing_ok=True)
        self._draft.close()

    def add(self, piece: EvidenceResponse) -> None:
        self._draft.write(piece.data)
        self._report = piece.report

    def finish(self) -> Report:
        if self._report is None:
            raise Unavailable("the stream ended before the bundle was complete")
        self._draft.flush()
        os.fsync(self._draft.fileno())
        try:
            os.link(self._draft.name, self._path)
        except OSError:
            self._require_absent()
            os.rename(self._draft.name, self._path)  # The file system has no links, as on a memory stick.
        return self._report

    def _require_absent(self) -> None:
        if os.path.lexists(self._path):
            raise FileExistsError(errno.EEXIST, "evidence replaces no file, so choose another name", str(self._path))
