"""The requests to time, found in the OpenAPI document: for each route, a plain one and one for each option."""

from dataclasses import dataclass

from benchmarks.cliffs.inputs import SAMPLES, TERMS

MODELS = ("logistic", "ols", "poisson")  # each is stored under the name of its family
RECORDED = "recorded"  # a model that has served the rows
SCRATCH = "scratch"  # the model and the dataset that requests may change
_NOT_OPTIONS = ("name", "cursor", "body_field", "reading", "formula", "target", "features")


@dataclass(frozen=True)
class Route:
    name: str
    method: str
    path: str
    schema: str | None  # of its body
    fields: dict  # the schema of each field, in the body or the query
    in_path: dict
    required: tuple
    example: dict

    @property
    def takes_tables(self):
        return any(field.get("x-table") for field in self.fields.values())

    def plain_requests(self, inputs, job):
        """The first is the usual one. The others, on other families, are for options that it refuses."""
        fields = {name: self._plain_value(name, inputs, job) for name in (*self.in_path, *self._needed())}
        if "family" in self.fields:
            families = dict.fromkeys([*MODELS, *_choices(self.fields["family"])])
            return [fields | {"family": family, "formula": inputs.formula(family)} for family in families]
        if fields.get("ref") == MODELS[0]:
            return [fields | {"ref": family} for family in MODELS]
        return [fields, *[fields | {"window": 60, "step": 1}] * ("step" in self.fields)]

    def _needed(self):
        if "prices" in self.fields:
            return (*self.required, "prices", *["market"] * ("market" in self.fields))
        if self.method == "DELETE" and "all" in self.fields:
            return ("all",)
        return self.required or (self.example if self.schema is None else ())

    def _plain_value(self, name, inputs, job):
        is_dataset = "/datasets" in self.path
        is_change = self.method != "GET" and (self.method != "POST" or is_dataset or self.path.endswith("refit"))
        if name in ("name", "ref"):
            if self.path.endswith(("/recording", "/served", "/outcomes", "/performance")):
                return RECORDED
            if is_change or name not in self.in_path:
                return SCRATCH
            return inputs.tables["training"].name if is_dataset else MODELS[0]
        field = self.in_path.get(name) or self.fields.get(name, {})
        if field.get("x-table"):
            return inputs.tables.get(name, inputs.tables["data"])
        own = {"alias": "production", "number": 1, "models": [MODELS[0], SCRATCH], "data": inputs.tables["data"].name}
        if name == "inputs":
            return inputs.tensors()
        if name == "id" and name in self.in_path:
            return job
        if name in own or name in SAMPLES:
            return own.get(name) or SAMPLES[name][0]
        return self.example.get(name, next(iter(_choices(field)), None))

    def options(self, inputs):
        """Each field's name, with every value to try. There is none where neither schema nor samples give one."""
        found = {name: _choices(field)[1:] for name, field in self.in_path.items() if _choices(field)}
        for name, field in self.fields.items():
            if name in _NOT_OPTIONS or name in self._needed():
                continue
            if field.get("x-table"):
                found[name] = [inputs.tables[name]] if name in inputs.tables else []
            else:
                values = [*_choices(field), *SAMPLES.get(name, ())] or [self.example.get(name)] * (name in self.example)
                found[name] = [value for value in values if value != field.get("default")]
        return found | ({"family": _choices(self.fields["family"]), "term": TERMS} if "family" in self.fields else {})


def _choices(field):
    if {"type": "string"} in field.get("anyOf", ()):  # a label, which may also be a boolean
        return []
    if "anyOf" in field:
        return [choice for kind in field["anyOf"] for choice in _choices(kind)]
    if field.get("type") == "array":
        return [[choice] for choice in field.get("items", {}).get("enum", ())]
    return (
        [True, False]
        if field.get("type") == "boolean"
        else field.get("enum", [field["const"]] if "const" in field else [])
    )


def routes_of(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            schema = content.get("schema", {}).get("$ref", "").rpartition("/")[2] or None
            body = document["components"]["schemas"].get(schema, {})
            parameters = [each for each in operation.get("parameters", ()) if not each.get("x-bare-file")]
            in_path, in_query = (
                {each["name"]: each["schema"] for each in parameters if each["in"] == place}
                for place in ("path", "query")
            )
            required = [*body.get("required", ()), *(each["name"] for each in parameters if each.get("required"))]
            yield Route(
                operation["operationId"],
                method.upper(),
                path,
                schema,
                body.get("properties", {}) | in_query,
                in_path,
                tuple(name for name in required if name not in in_path),
                next(iter(content.get("examples", {}).values()), {}).get("value", {}),
            )
