"""The log of the files, globs and environment variables that the trials of a tune() study read.

Each line is a JSON array of a kind, a key and a state, and replaces earlier lines with the same
kind and key. Workers append to the log, and the next call of tune() compares it.

| kind | key | state, or null if the input does not exist |
|---|---|---|
| file | path | size, modification time, change time, and checksum or null |
| glob | pattern | the matching paths |
| variable | "$NAME" | checksum |
| output | any of these, which trials write | |
| modified | path | modification time after a trial during which the file changed |
"""

import contextlib
import fnmatch
import glob
import hashlib
import json
import os
import stat
from collections.abc import Container, Iterable
from typing import Any

from lehr._local_modules import list_project_roots

Entry = tuple[str, str, Any]

_LOG_NAME = "inputs.jsonl"
_PROJECT_PREFIX = "<project>/"
_MAX_HASHED_BYTES = 1 << 30


def hash_variable(name: str) -> str | None:
    value = os.environb.get(os.fsencode(name))
    return None if value is None else hashlib.sha256(os.fsencode(name) + value).hexdigest()[:16]


def _open_log(path: str, flags: int) -> int:
    """Creates the log with the permissions of the database."""
    status = os.stat(os.path.join(os.path.dirname(path), "study.db"))
    return os.open(path, flags, stat.S_IMODE(status.st_mode))


class InputLog:
    def __init__(self, study_directory: str | os.PathLike[str]) -> None:
        self.states: dict[tuple[str, str], Any] = {}
        self._path = os.path.abspath(os.path.join(study_directory, _LOG_NAME))
        self._offset = 0
        self._remaining_bytes = _MAX_HASHED_BYTES
        self._working_directory = os.getcwd()
        self._project_prefix = os.path.join([*list_project_roots(), os.sep][0], "")

    def make_key(self, path: str) -> str:
        """Returns a key that follows a copied project, and `path` if it is relative."""
        if not os.path.isabs(path) and os.getcwd() == self._working_directory:
            return os.path.normpath(path)
        path = os.path.abspath(path)
        if path.startswith(self._project_prefix):
            return _PROJECT_PREFIX + path.removeprefix(self._project_prefix)
        return path

    def get_path(self, key: str) -> str:
        if key.startswith(_PROJECT_PREFIX):
            return self._project_prefix + key.removeprefix(_PROJECT_PREFIX)
        return os.path.normpath(os.path.join(self._working_directory, key))

    def read_entries(self) -> None:
        """Updates `states` from the lines that any process has appended since the last call."""
        with contextlib.suppress(OSError):
            if os.path.getsize(self._path) == self._offset:
                return
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                data = file.read()
            data = data[: data.rfind(b"\n") + 1]
            self._offset += len(data)
            for line in data.decode(errors="replace").splitlines():
                try:
                    kind, key, state = json.loads(line)
                except (ValueError, TypeError):
                    continue  # A crash has truncated the line.
                self.states[kind, key] = state

    def append_entries(self, entries: Iterable[Entry]) -> None:
        lines = []
        for kind, key, state in entries:
            self.states[kind, key] = state
            lines.append(json.dumps([kind, key, state]) + "\n")
        if lines:
            with contextlib.suppress(OSError), open(self._path, "ab", 0, opener=_open_log) as file:
                size = file.write("".join(lines).encode())
                if file.tell() == self._offset + size:
                    self._offset += size

    def read_file_state(self, key: str, stored: list[Any] | None = None) -> list[Any] | None:
        """Returns `stored` if the file matches it. Hashes the file only if its metadata differs."""
        path = self.get_path(key)
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return None
            metadata = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if stored and (
                stored[:3] == metadata or (stored[:2], stored[3]) == (metadata[:2], None)
            ):
                return stored
            if status.st_size > self._remaining_bytes and not (stored and stored[0] == metadata[0]):
                return [*metadata, None]
            self._remaining_bytes -= status.st_size
            digest = hashlib.sha256()
            with open(path, "rb", 0) as file:
                while chunk := file.read(min(status.st_size + 1, 1 << 20)):
                    digest.update(chunk)
        except OSError:
            return None
        checksum = digest.hexdigest()[:16]
        return stored if stored and stored[3] == checksum else [*metadata, checksum]

    def list_matches(self, pattern: str) -> list[str]:
        """Returns the keys of the paths that match the key `pattern`, except for Python code."""
        prefix = _PROJECT_PREFIX if pattern.startswith(_PROJECT_PREFIX) else ""
        root = self._project_prefix if prefix else self._working_directory
        paths = glob.glob(pattern.removeprefix(prefix), root_dir=root, recursive=True)
        return [
            prefix + path for path in paths if not path.endswith((".py", ".pyc", "__pycache__"))
        ]

    def find_changes(self, ignored_variables: Container[str]) -> list[Entry]:
        """Returns the current entry of each input that differs from the log."""
        self.read_entries()
        outputs = {self.get_path(key) for kind, key in self.states if kind == "output"}
        changes = []
        for (kind, key), stored in self.states.items():
            current = stored
            if kind == "file":
                current = self.read_file_state(key, stored)
            elif kind == "glob":
                current = self._read_glob_state(key, stored, outputs)
            elif kind == "variable" and key[1:] not in ignored_variables:
                current = hash_variable(key[1:])
            if current != stored and self.get_path(key) not in outputs:
                changes.append((kind, key, current))
        return changes

    def _read_glob_state(self, pattern: str, stored: list[str], outputs: set[str]) -> list[str]:
        """Returns `stored` unless an input was added or removed.

        A path is no input if trials write matching paths of its type to its directory, or if a
        directory listing had only other types.
        """
        current = self.list_matches(pattern)
        keys = set(current).symmetric_difference(stored)
        if keys and stored and pattern.endswith("*"):
            extensions = {os.path.splitext(key)[1] for key in stored}
            keys = {key for key in keys if os.path.splitext(key)[1] in extensions}
        if keys:
            matches = fnmatch.filter(outputs, self.get_path(pattern).replace("**/", "*"))
            output_groups = set(map(_get_group, matches))
            if any(_get_group(self.get_path(key)) not in output_groups for key in keys):
                return current
        return stored


def _get_group(path: str) -> tuple[str, str]:
    return os.path.dirname(path), os.path.splitext(path)[1]


def describe_entry(entry: Entry) -> str:
    kind, key, _ = entry
    prefix = {"glob": "the listing of ", "variable": "the environment variable "}.get(kind, "")
    return prefix + key.removeprefix("$" if kind == "variable" else _PROJECT_PREFIX)
