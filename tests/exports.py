"""Validates OpenLineage events, offline: exports.py SCHEMA_FOLDER EVENTS_FILE...

Each facet must meet the schema that it names, under that schema's key, in a place that is for its
kind. Prints the names of the facets that it saw.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from referencing import Registry, Resource

SCHEMAS = {
    schema["$id"]: schema
    for pattern in ("*.json", "facets/*.json")
    for schema in (json.loads(path.read_text()) for path in Path(sys.argv[1]).glob(pattern))
}
REGISTRY: Registry[Any] = Registry().with_resources(
    (url, Resource.from_contents(schema)) for url, schema in SCHEMAS.items()
)
# Naming the formats makes it an error if the packages that check them are missing.
FORMATS = FormatChecker(["date-time", "uri", "uuid"])


def validate(value: Any, url: str) -> None:
    Draft202012Validator({"$ref": url}, registry=REGISTRY, format_checker=FORMATS).validate(value)


def places(event: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each map of facets, with the kind of facet that belongs there."""
    yield "RunFacet", event["run"].get("facets", {})
    yield "JobFacet", event["job"].get("facets", {})
    for dataset in event["inputs"] + event["outputs"]:
        yield "DatasetFacet", dataset.get("facets", {})
        yield "InputDatasetFacet", dataset.get("inputFacets", {})
        yield "OutputDatasetFacet", dataset.get("outputFacets", {})


def facets(event: Any) -> Iterator[str]:
    validate(event, event["schemaURL"])
    validate(event, event["schemaURL"].partition("#")[0])
    for kind, place in places(event):
        for key, facet in place.items():
            validate(facet, facet["_schemaURL"])
            url, name = facet["_schemaURL"].split("#/$defs/")
            assert key in SCHEMAS[url]["properties"], f"{name} is not for the key {key}"
            base = SCHEMAS[url]["$defs"][name]["allOf"][0]["$ref"]
            assert base.endswith(f"/{kind}"), f"{name} is no {kind}"
            yield name


lines = [line for file in sys.argv[2:] for line in Path(file).read_text().splitlines()]
print(*sorted({name for line in lines for name in facets(json.loads(line))}))
