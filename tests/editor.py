"""Validate projects against the JSON Schema as an editor would: editor.py CASE_FOLDER CASES.json"""

import fnmatch
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parent.parent


def read(text: str) -> Any:
    """YAML 1.2 as JSON, in which dates and keys are text."""
    return json.loads(json.dumps(YAML(typ="safe", pure=True).load(text), default=str))


def places(snippet: Any) -> list[Any]:
    """The projects that a snippet may be a part of."""
    if isinstance(snippet, list):
        return [{"tables": {"t": {key: snippet}}} for key in ("expect", "classifiers", "operators")]
    return [snippet, {"tables": {"t": snippet}}, {"tables": snippet}]


def snippets() -> Iterator[str]:
    """The manual's YAML, except what is marked as naming connectors that the command lacks."""
    block = re.compile(r"^```yaml(?! custom-kinds)[^\n]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        yield from block.findall(page.read_text())


def accepted(folder: Path) -> Iterator[str]:
    """The project of each step that is no project error, and the files that it includes."""
    for path in folder.rglob("*.toml"):
        for case in tomllib.loads(path.read_text())["case"]:
            files = {"tablegate.yaml": case.get("project", ""), **case.get("files", {})}
            for step in case["step"]:
                files |= step.get("write", {})
                named = re.search(r"--project (\S+)", step.get("run", ""))
                project = files.get(named[1] if named else "tablegate.yaml")
                if project and step.get("exit") != 2:
                    yield project
                    for pattern in read(project).get("include", []):
                        yield from (files[name] for name in fnmatch.filter(files, pattern))


def main() -> None:
    cases = json.loads(Path(sys.argv[2]).read_text())
    Draft7Validator.check_schema(cases["schema"])
    validator = Draft7Validator(cases["schema"])
    examples = [path.read_text() for path in ROOT.glob("examples/*/tablegate.yaml")]
    in_cases, documented = set(accepted(Path(sys.argv[1]))), list(snippets())
    assert examples and in_cases and documented

    faults = [f"accepted: {text}" for text in cases["wrong"] if validator.is_valid(read(text))]
    for text in [*cases["right"], *examples, *in_cases]:
        if error := best_match(validator.iter_errors(read(text))):
            faults.append(f"refused at {error.json_path}: {error.message}\n{text}")
    for text in documented:
        if not any(validator.is_valid(project) for project in places(read(text))):
            faults.append(f"refused in the docs:\n{text}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
