"""Finds the data files among the strings and paths that an objective's code uses."""

import os
import re
from pathlib import PurePath

_MAX_PATH_LENGTH = 1000
_DATA_FILE_NAME = re.compile(
    r".+\.(arrow|csv|feather|gz|h5|hdf5|jsonl?|mat|np[yz]|parquet|pickle|pkl|toml|tsv|txt|xlsx"
    r"|ya?ml)"
)


class DataFileCollector:
    def __init__(self) -> None:
        self._strings: set[str] = set()

    def add_value(self, value: object) -> None:
        """Ignores a value that is not a string or a path."""
        if issubclass(type(value), str | PurePath) and len(str(value)) <= _MAX_PATH_LENGTH:
            self._strings.add(str(value))

    def list_files(self) -> list[str]:
        """Returns relative paths. A name that is no file is joined with each directory."""
        names = set(filter(_DATA_FILE_NAME.fullmatch, self._strings))
        files = set(filter(os.path.isfile, names))
        if missing_names := names - files:
            for directory in filter(os.path.isdir, self._strings):
                paths = (f"{directory}/{name}" for name in missing_names)
                files.update(filter(os.path.isfile, paths))
        return sorted(set(map(os.path.relpath, files)))
