"""Checks that the JSON Schema for study files lists the keys and values that lehr accepts."""

import json
import re
from collections import defaultdict

import jsonschema
import pytest
from study_factories import (
    EXAMPLES_DIRECTORY,
    FLOAT_SPACE,
    STUDY_SCHEMA,
    load_yaml,
    make_shell_study,
)

#: Is far from every valid name, so that lehr lists the valid names instead of suggesting one.
INVALID_NAME = "q" * 12


def list_alternatives(schema):
    """Resolves `$ref` and flattens `anyOf`."""
    if "$ref" in schema:
        return [STUDY_SCHEMA["definitions"][schema["$ref"].split("/")[-1]]]
    options = schema.get("anyOf", [])
    return [leaf for option in options for leaf in list_alternatives(option)] or [schema]


def iter_probe_paths(value, schema, path=()):
    """Yields (path, subschema) for each enum value and each mapping in the study `value`.

    Setting the path to INVALID_NAME gives an invalid enum value, or adds an unknown key.
    """
    for subschema in list_alternatives(schema):
        if "enum" in subschema and isinstance(value, str):
            yield path, subschema
        if subschema.get("type") == "object" and isinstance(value, dict):
            if "properties" in subschema:
                yield (*path, INVALID_NAME), subschema
            default_schema = subschema.get("additionalProperties", {})
            for key, child in value.items():
                child_schema = subschema.get("properties", {}).get(key) or default_schema
                yield from iter_probe_paths(child, child_schema, (*path, key))


def iter_enumerating_schemas(node):
    """Yields each subschema that has `enum` or `properties`."""
    if isinstance(node, dict) and ("enum" in node or "properties" in node):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from iter_enumerating_schemas(child)


def iter_covering_studies(recordings_path):
    """Yields studies that together use every section of the schema."""
    choice = {"type": "choice", "values": [1, 2]}
    choice_list = {"type": "list", "length": {"low": 1, "high": 2}, "item": choice}
    space = FLOAT_SPACE | {"c": choice, "l": choice_list}
    sections = {"stop": {}, "confirm": {}, "result": {}, "per_trial": {}, "launcher": "local"}
    yield make_shell_study("echo 1", space=space, optimizer="grid", **sections)
    yield make_shell_study("echo 1", prune={})
    for kind in "anneal", "classic", "grid":
        yield make_shell_study("echo 1", optimizer={"kind": kind})
    for kind in "slurm", "prefix":
        yield make_shell_study("echo 1", launcher={"kind": kind})
    data = {"recordings": str(recordings_path), "split": {"by": "time"}}
    common = {"data": data, "scaling": "none", "fusion": "stack", "class_weights": "none"}
    for trainer in [
        {"model": "capsule", "schedule": "step", "solver": "sgd", "device": "cpu"},
        {"model": "wdcnn"},
        {"model": "bp", "features": "emd_energy"},
        {"model": "svm", "features": "packet_energy"},
        {"model": "linear", "features": "spectrum+envelope", "axis": "shaft"},
    ]:
        yield {"trainer": common | trainer, "space": {}}


def test_schema_lists_same_keys_and_values_as_lehr(cli, simulated_recordings):
    """Collects the valid names from lehr's error messages for an invalid name."""
    names_by_schema = defaultdict(set)
    for study in iter_covering_studies(simulated_recordings):
        cli.write_study(**study)
        for path, subschema in iter_probe_paths(study, STUDY_SCHEMA):
            override = f"{'.'.join(path)}={INVALID_NAME}"
            stderr = cli("check", "study.yaml", "--set", override, exit_code=2).stderr
            for names in re.findall(r"choose from (.*)", stderr):
                names_by_schema[json.dumps(subschema)] |= set(names.split(", "))

    # The error for an unknown trainer key lists only the model's settings, and omits these.
    non_model_settings = {
        "data": {"recordings": str(simulated_recordings)},
        "device": "cpu",
        "cache": 9,
        "refit": True,
        "checkpoint": "1m",
    }
    cli.write_study(trainer=non_model_settings | {"model": "bp"})
    cli("check", "study.yaml")
    names_by_schema[json.dumps(STUDY_SCHEMA["properties"]["trainer"])] |= set(non_model_settings)
    for subschema in iter_enumerating_schemas(STUDY_SCHEMA):
        schema_names = set(subschema.get("enum") or subschema["properties"])
        assert names_by_schema[json.dumps(subschema)] == schema_names


@pytest.mark.parametrize(
    "path", sorted(EXAMPLES_DIRECTORY.rglob("*.yaml")), ids=lambda path: path.stem
)
def test_example_study_conforms_to_schema(path):
    jsonschema.validate(load_yaml(path.read_text()), STUDY_SCHEMA)


def test_schema_rejects_misspelled_key():
    with pytest.raises(jsonschema.ValidationError, match="trails"):
        jsonschema.validate(load_yaml("budget: {trails: 5}"), STUDY_SCHEMA)
