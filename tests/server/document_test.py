"""The OpenAPI document itself. Every other test holds the answers that it gets to it."""

import re
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError
from serving import QUICK, TXT2IMG

SOURCES = Path(__file__).parents[2] / "src/server"


def schemas_in(node):
    if isinstance(node, dict):
        yield from [node["schema"]] if "schema" in node else []
        for value in node.values():
            yield from schemas_in(value)


def test_its_schemas_are_schemas(program, server):
    document = server.contract.document
    assert document["info"]["version"] == subprocess.check_output([program, "--version"], text=True).split()[-1]
    for schema in [*schemas_in(document), *document["components"]["schemas"].values()]:
        Draft202012Validator.check_schema(schema)
    for part, name in re.findall(r"#/components/(\w+)/(\w+)", str(document)):
        assert name in document["components"][part]


def test_it_has_every_route_and_no_other(server):
    paths = server.contract.document["paths"]
    described = {(method.upper(), path) for path, operations in paths.items() for method in operations}
    sources = "".join(file.read_text() for file in SOURCES.glob("*_routes.cpp"))
    files = {("GET", path) for path in ("/", "/page.js", "/page.css", "/openapi.json")}
    assert described == {*re.findall(r'\{"(GET|POST)", "([^"]+)"', sources), *files}
    for method, path in sorted(described):
        expected = 404 if "{" in path else 400 if "requestBody" in paths[path][method.lower()] else 200
        server.call(method, path, expected)


def test_an_answer_that_strays_from_it_is_caught(server):
    answer = server.post(TXT2IMG, QUICK)
    for changed in (answer | {"extra": 1}, answer | {"images": "one"}, {"images": []}):
        with pytest.raises(ValidationError):
            server.contract.validate(changed, {"$ref": "#/components/schemas/Drawn"})


def test_other_routes_and_methods(server):
    assert "/openapi.json" in server.get("/sdapi/v1/train", 404)["detail"]
    assert server.call("GET", TXT2IMG, 405).headers["Allow"] == "POST"
    assert server.call("HEAD", "/health").content == b""


def test_the_page_runs_only_its_own_script(server):
    page = server.call("GET", "/")
    assert 'data-host="server"' in page.text
    assert "script-src 'self'" in page.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
