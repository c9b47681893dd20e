"""Writes `tablegate/rules.py` from the Rust definitions of the rules: `python generate_rules.py`."""

import importlib.util
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent / "tablegate"
Schema = dict[str, Any]

HEAD = """\"\"\"The rules, under their Rust names. `generate_rules.py` writes this file from their definitions.\"\"\"

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from tablegate._errors import strict
from tablegate._values import Classifier, Columns, Criteria, Day, Expectation, Names, Number, Operator, Scale, Threshold, Value, given
"""
# These name code that a Rust program registers. Python has `@classifier` in their place.
RUST_ONLY = {"custom", "custom_row"}
# These are other spellings of a key, for BigQuery's scripts.
ALIASES = {"target_tablename", "null"}
NAMED = {"Literal": "Value", "Key": "Names", "Count": "int"} | {
    it: it for it in ["Columns", "Criteria", "Day", "Number", "Scale", "Threshold"]
}
PLAIN = {
    "boolean": "bool",
    "integer": "int",
    "number": "float",
    "string": "str",
    "object": "Mapping[str, Any]",
    "null": "None",
}


def rule_schemas() -> dict[str, Schema]:
    """It loads the library alone, since the package cannot be imported without its rules."""
    spec = importlib.util.spec_from_file_location("_native", next(PACKAGE.glob("_native*.so")))
    assert spec is not None and spec.loader is not None
    library = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(library)
    return dict(json.loads(library.rule_schemas()))


def name_of(schema: Schema) -> str:
    return str(schema.get("$ref", "").rsplit("/", 1)[-1])


def annotation(root: Schema, schema: Schema) -> str:
    if name := name_of(schema):
        return NAMED.get(name) or annotation(root, root["$defs"][name])
    forms = schema.get("anyOf") or schema.get("oneOf") or []
    words = [
        word
        for it in [schema, *forms]
        for word in it.get("enum") or ([it["const"]] if "const" in it else [])
    ]
    if words:
        return f"Literal[{', '.join(json.dumps(it) for it in words if it is not None)}]"
    kinds = schema.get("type", [])
    parts = [annotation(root, it) for it in forms] + [
        PLAIN.get(it)
        or f"Iterable[{annotation(root, schema.get('items') or {})}]".replace(
            "Iterable[str]", "Names"
        )
        for it in ([kinds] if isinstance(kinds, str) else kinds)
    ]
    return " | ".join(
        dict.fromkeys(it for part in parts for it in part.split(" | ") if it != "None")
    ) or ("None" if parts else "Any")


def prose(schema: Schema) -> str:
    first = " ".join(schema.get("description", "").split("\n\n")[0].split())
    first = re.sub(r"^`\w+`(, or `\w+` in a project)?: (.)", lambda it: it[2].upper(), first)
    return re.sub(r"\[(`[^`]+`)\](\([^)]*\))?", r"\1", first).replace("\\", "\\\\")


def rule_class(kind: str, root: Schema, variant: Schema) -> tuple[str, str] | None:
    key, settings = next(iter(variant["properties"].items()))
    if key in RUST_ONLY:
        return None
    name = name_of(settings) if name_of(settings)[:1].isupper() else key.title().replace("_", "")
    settings = root["$defs"].get(name_of(settings), settings)
    needed = {
        it
        for group in settings.get("anyOf", [])
        if "properties" not in group
        for it in group.get("required", [])
    }
    settings = settings if "properties" in settings else settings["anyOf"][0]
    properties = {it: schema for it, schema in settings["properties"].items() if it not in ALIASES}
    required = [it for it in properties if it in {*settings.get("required", []), *needed}]

    def parameter(setting: str) -> str:
        hint = "Columns" if setting == "column_names" else annotation(root, properties[setting])
        default = properties[setting].get("default")
        if setting in required:
            return f"{setting}: {hint}"
        return (
            f"{setting}: {hint} = {default!r}"
            if isinstance(default, str | float | int)
            else f"{setting}: {hint} | None = None"
        )

    # The columns may be left out, so what is required comes after them by name.
    first = ["column_names"] if "column_names" in properties else required
    rest = [it for it in properties if it not in first]
    parameters = ["self", *map(parameter, first), *(["*"] if rest else []), *map(parameter, rest)]
    summary = next(it for it in map(prose, [variant, settings]) if it and not it.startswith("See "))
    arguments = [
        textwrap.fill(
            f"{it}: {prose(properties[it])}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for it in first + rest
    ]
    doc = textwrap.indent(
        "\n".join([textwrap.fill(summary, 92), "", "Args:", *arguments]), "    "
    ).lstrip()
    values = ", ".join(f"{it}={it}" for it in properties)
    return name, (
        f'\nclass {name}({kind}):\n    """{doc}\n    """\n\n    @strict\n'
        f"    def __init__({', '.join(parameters)}) -> None:\n        self._set({key!r}, given({values}))\n"
    )


def source() -> str:
    """What the file should hold."""
    found = (
        rule_class(kind, root, variant)
        for kind, root in rule_schemas().items()
        for variant in root["oneOf"]
    )
    classes = dict(it for it in found if it)
    text = f"{HEAD}\n__all__ = {sorted(classes)}\n" + "\n".join(classes.values())
    for command in (["check", "--fix", "--select=I,F401", "--quiet"], ["format"]):
        ruff = [
            sys.executable,
            "-m",
            "ruff",
            *command,
            "--stdin-filename",
            str(PACKAGE / "rules.py"),
        ]
        text = subprocess.run(ruff, input=text, capture_output=True, text=True, check=True).stdout
    return text


if __name__ == "__main__":
    (PACKAGE / "rules.py").write_text(source())
