"""Analyzes a function's bytecode: its instructions, and how it uses its non-local variables."""

import bisect
import dis
import functools
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

#: Attribute names and constant subscripts. `config.model["depth"]` has ("model", ("depth",)).
AccessPath = tuple[str | tuple[object], ...]

_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_CLOSURE_LOADS = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_CONSTANT_LOADS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_IGNORED_OPERATIONS = {"NOP", "EXTENDED_ARG", "RESUME"}
_JUMP_OPCODES = {*dis.hasjrel, *dis.hasjabs}
_READER_NAME = re.compile("read|load|genfromtxt|fromfile")
_WRITER_NAME = re.compile("save|dump|write|export|to_(csv|json|parquet|pickle|hdf|excel|feather)")
_WRITE_MODE = re.compile("[wax][bt+]{0,2}|r[bt]?[+]b?")


class VariableUse(NamedTuple):
    """An expression that reads a global or a closure variable."""

    name: str
    is_global: bool
    path: AccessPath
    #: The function stores computed values in this container, and looks them up.
    is_cache: bool = False
    #: If the value is a file name, the function may write that file.
    may_be_output: bool = True


class CodeSummary(NamedTuple):
    """Describes a code object together with those that are nested in it."""

    #: Equal for code that differs only in comments, docstrings, formatting and local names.
    instructions: list[object]
    uses: list[VariableUse]
    #: The string constants, except those that may name a file that the code writes.
    input_strings: list[str]
    #: All string constants if the code calls globals() or eval(); they may name variables.
    evaluated_strings: list[str]
    #: A module name with leading dots if it is relative, and `a.b` for `from a import b`.
    imported_names: list[str]


@functools.lru_cache(maxsize=4096)
def summarize_code(code: CodeType) -> CodeSummary:
    summary = CodeSummary([], [], [], [], [])
    strings = []
    for nested_code in _iter_code_objects(code):
        instructions = _list_instructions(nested_code)
        summary.instructions.append(_normalize_instructions(nested_code, instructions))
        summary.imported_names.extend(_iter_imported_names(instructions))
        constants = [item.argval for item in instructions if item.opname == "LOAD_CONST"]
        has_writer = any(map(_WRITER_NAME.search, nested_code.co_names)) or (
            "open" in nested_code.co_names
            and any(isinstance(item, str) and _WRITE_MODE.fullmatch(item) for item in constants)
        )
        summary.uses.extend(_iter_variable_uses(instructions, has_writer))
        for index, item in enumerate(instructions):
            if item.opname == "LOAD_CONST" and isinstance(item.argval, str):
                strings.append(item.argval)
                if not has_writer or _is_reader_argument(instructions, index):
                    summary.input_strings.append(item.argval)
    if any(use.name in ("globals", "eval") for use in summary.uses):
        summary.evaluated_strings.extend(strings)
    return summary


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    items = [item for item in dis.get_instructions(code) if item.opname not in _IGNORED_OPERATIONS]
    for index, item in enumerate(items):
        if item.opname == "STORE_NAME" and item.argval == "__firstlineno__":
            return items[: index - 1] + items[index + 1 :]
    return items


def _normalize_instructions(code: CodeType, instructions: list[dis.Instruction]) -> list[object]:
    local_indices = {name: index for index, name in enumerate(code.co_varnames)}
    operations: list[tuple[int, str, Any]] = []
    for item in instructions:
        if item.opname == "PUSH_NULL":
            continue  # It depends on whether the same source file imports the callee's module.
        if item.opcode in dis.haslocal:
            # The compiler merges two instructions, as in LOAD_FAST_LOAD_FAST, within one line only.
            names = item.argval if isinstance(item.argval, tuple) else (item.argval,)
            opnames = re.findall("(?:LOAD|STORE|DELETE)_FAST", item.opname)
            for opname, name in zip(opnames or [item.opname], names, strict=False):
                operations.append((item.offset, opname, local_indices.get(name, name)))
        elif item.opcode in _JUMP_OPCODES:
            operations.append((item.offset, item.opname, [item.argval]))
        elif isinstance(item.argval, CodeType) or callable(item.argval):
            operations.append((item.offset, item.opname, item.arg if callable(item.argval) else 0))
        else:
            operations.append((item.offset, item.opname, item.argval))

    def get_index(target_offset: int) -> int:
        return bisect.bisect_left(operations, target_offset, key=lambda item: item[0])

    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        (code.co_argcount, code.co_kwonlyargcount),
        *(
            (opname, get_index(argument[0]) if isinstance(argument, list) else argument)
            for _, opname, argument in operations
        ),
        *(tuple(map(get_index, (entry.start, entry.end, entry.target))) for entry in handlers),
    ]


def _iter_imported_names(instructions: list[dis.Instruction]) -> Iterator[str]:
    module_name = ""
    for index, item in enumerate(instructions):
        if item.opname == "IMPORT_NAME":
            module_name = "." * instructions[index - 2].argval + item.argval
            yield module_name
        elif item.opname == "IMPORT_FROM":
            yield module_name + ("" if module_name.endswith(".") else ".") + item.argval


def _is_reader_argument(instructions: list[dis.Instruction], index: int) -> bool:
    callee = instructions[index - 1 - (instructions[index - 1].opname == "PUSH_NULL")]
    return callee.opcode in dis.hasname and bool(_READER_NAME.match(callee.argval))


def _is_subscript(item: dis.Instruction) -> bool:
    return item.opname == "BINARY_SUBSCR" or (item.opname, item.argrepr) == ("BINARY_OP", "[]")


def _parse_access_path(instructions: list[dis.Instruction], index: int) -> tuple[AccessPath, int]:
    """Returns the path that starts at `index`, and the index of the instruction after it."""
    path: list[str | tuple[object]] = []
    while True:
        item = instructions[index]
        if item.opname in _ATTRIBUTE_LOADS:
            path.append(item.argval)
            index += 1
        elif item.opname in _CONSTANT_LOADS and _is_subscript(instructions[index + 1]):
            if not isinstance(item.argval, str | int):
                return tuple(path), index
            path.append((item.argval,))
            index += 2
        else:
            return tuple(path), index


def _find_consumer(instructions: list[dis.Instruction], index: int) -> dis.Instruction | None:
    """Returns the instruction that uses the top of the stack with the next value, as in `a[k]`."""
    depth = 1
    for item in instructions[index:]:
        if item.opcode in _JUMP_OPCODES or (depth, item.opname) == (2, "SWAP"):
            return None
        if depth == 1 and not item.opname.startswith("LOAD_"):
            return None
        next_depth = depth + dis.stack_effect(item.opcode, item.arg)
        if depth == 2 and (next_depth < 2 or (item.opname, item.arg) == ("COPY", 2)):
            return item
        if next_depth < 2:
            return None
        depth = next_depth
    return None


def _get_constant_key(item: dis.Instruction) -> object:
    return item.argval if item.opname in _CONSTANT_LOADS else None


def _iter_variable_uses(
    instructions: list[dis.Instruction], has_writer: bool
) -> Iterator[VariableUse]:
    """Omits assignments to an item or an attribute, and counters: they use no result."""
    uses = []
    stored_keys, tested_keys = set(), set()
    catches_key_error = any(item.argval == "KeyError" for item in instructions)
    for index, item in enumerate(instructions):
        if item.opname not in _GLOBAL_LOADS and item.opname not in _CLOSURE_LOADS:
            continue
        name = item.argval
        path, end = _parse_access_path(instructions, index + 1)
        following = instructions[end]
        consumer = _find_consumer(instructions, end)
        if consumer and consumer.opname in ("STORE_SUBSCR", "COPY"):
            stored_keys.add((name, _get_constant_key(following)))
            continue
        if following.opname == "STORE_ATTR" or _is_increment(instructions, end, name, consumer):
            continue
        if following.opname == "CONTAINS_OP":
            tested_keys.add((name, _get_constant_key(instructions[index - 1])))
        elif path[-1:] == ("get",) or (catches_key_error and not path):
            key = instructions[end + (following.opname == "PUSH_NULL")]
            tested_keys.add((name, _get_constant_key(key)))
        is_read = _is_reader_argument(instructions, index) or path[-1:] == ("read_text",)
        may_be_output = has_writer and not is_read
        uses.append(VariableUse(name, item.opname in _GLOBAL_LOADS, path, False, may_be_output))
    cache_names = {name for name, _ in stored_keys & tested_keys}
    return (use._replace(is_cache=use.name in cache_names) for use in uses)


def _is_increment(
    instructions: list[dis.Instruction], index: int, name: str, consumer: dis.Instruction | None
) -> bool:
    """Whether the value loaded before `index` is the target of `name += x` or `name.field += x`."""
    following = instructions[index]
    if (following.opname, following.arg) == ("COPY", 1):
        return instructions[index + 1].opname == "LOAD_ATTR"
    if consumer is None or consumer.argrepr != "+=":
        return False
    store = instructions[instructions.index(consumer, index) + 1]
    return store.opname in ("STORE_GLOBAL", "STORE_DEREF") and store.argval == name
