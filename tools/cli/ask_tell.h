// `lehr ask-tell`: the JSON Lines interface through which the Python package calls a Tuner.
#pragma once

namespace lehr {

/// Reads one JSON request per line from stdin, and writes one reply per line to stdout: `{"id": id,
/// "answer": result}` or `{"id": id, "error": message, "is_input": is_input_error}`. The first
/// request's `call` must be `open`; the others are `ask`, `tell`, `fail` and `report`.
void execute_ask_tell();

}  // namespace lehr
