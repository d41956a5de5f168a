"""Holds answers to the server's OpenAPI document."""

import json
import re
from urllib.parse import unquote, urlsplit

from jsonschema import Draft202012Validator


class Contract:
    def __init__(self, document):
        self.document = document

    def validate(self, value, schema):
        Draft202012Validator({**schema, "components": self.document["components"]}).validate(value)

    def operation(self, method, path):
        for template, operations in self.document["paths"].items():
            if re.fullmatch(re.sub(r"\\{.*", ".*", re.escape(template)), path, re.DOTALL):
                return operations.get("get" if method == "HEAD" else method.lower())
        return None

    def described(self, method, path, status):
        if operation := self.operation(method, path):
            responses = operation["responses"]
            found = responses.get(str(status)) or responses[f"{status // 100}XX"]
        else:
            assert status in (403, 404, 405), f"{method} {path} is not in the document"
            found = {"$ref": "OpenAiRefused" if path.startswith("/v1/") else "Refused"}
        return self.document["components"]["responses"][found["$ref"].split("/")[-1]] if "$ref" in found else found

    def check(self, response, **_):
        """For an answer from requests or httpx."""
        method, path = response.request.method, unquote(urlsplit(str(response.url)).path)
        if method == "OPTIONS":
            return
        described = self.described(method, path, response.status_code)
        for name, header in described.get("headers", {}).items():
            self.validate(json.loads(response.headers[name]), header["schema"])
        schema = described["content"][response.headers["Content-Type"].split(";")[0]].get("schema")
        if schema is None or method == "HEAD":
            return
        answer = json.loads(response.read() if hasattr(response, "read") else response.content)
        self.validate(answer, schema)
        if schema.get("$ref", "").endswith("/Drawn"):
            self.validate(json.loads(answer["info"]), {"$ref": "#/components/schemas/DrawnInfo"})
