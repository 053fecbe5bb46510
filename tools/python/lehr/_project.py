"""The import path of a tune() study, which follows a copied or moved project."""

import contextlib
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO


def capture_import_path() -> dict[str, Any]:
    """Returns sys.path and the working directory, for restore_import_path()."""
    return {"directory": os.getcwd(), "path": [os.path.abspath(entry) for entry in sys.path]}


def restore_import_path(file: BinaryIO) -> None:
    """Sets sys.path from the next pickle in `file`, relocated to the working directory.

    The pickle is the result of capture_import_path(), or a list without the directory. The runner
    supplies the directory for a list once, after a relocation, so the file is then upgraded.
    """
    stored = pickle.load(file)
    if isinstance(stored, list):
        previous_directory = os.environ.get("LEHR_PREVIOUS_DIR")
        stored = {"directory": previous_directory or os.getcwd(), "path": stored}
        if previous_directory:
            with contextlib.suppress(OSError):
                _replace_first_pickle(file, stored)
    old_root, new_root = Path(stored["directory"]), Path.cwd()
    # The working directory may be a subdirectory of the project.
    while old_root.name and old_root.name == new_root.name:
        old_root, new_root = old_root.parent, new_root.parent
    sys.path[:] = [_relocate_path(Path(entry), old_root, new_root) for entry in stored["path"]]


def _relocate_path(path: Path, old_root: Path, new_root: Path) -> str:
    if path.is_relative_to(old_root):
        new_path = new_root / path.relative_to(old_root)
        if new_path.exists():
            return str(new_path)
    return str(path)


def _replace_first_pickle(file: BinaryIO, value: object) -> None:
    """Atomically replaces the part of `file` before its position, which is preserved."""
    remainder = Path(file.name).read_bytes()
    if os.path.samestat(os.stat(file.name), os.fstat(file.fileno())):
        with tempfile.TemporaryDirectory(dir=Path(file.name).parent) as directory:
            new_path = Path(directory, "upgraded")
            new_path.touch(os.fstat(file.fileno()).st_mode)
            with new_path.open("wb") as new_file:
                new_file.write(pickle.dumps(value) + remainder[file.tell() :])
                new_file.flush()
                os.fsync(new_file.fileno())
            new_path.replace(file.name)
