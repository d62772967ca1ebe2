"""The routes of an OpenAPI document, and their examples."""


def operations_in_page_order(document):
    """Each operation, with its `path` and `method`, as Swagger UI lists them."""
    operations = [
        operation | {"path": path, "method": method.upper()}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    sections = [tag["name"] for tag in document["tags"]]
    return sorted(operations, key=lambda operation: sections.index(operation["tags"][0]))


def body_types(operation):
    return operation.get("requestBody", {}).get("content", {})


def example_bodies(operation):
    examples = body_types(operation).get("application/json", {}).get("examples", {})
    return [example["value"] for example in examples.values()]


def example_path(operation, job=None):
    values = {
        each["name"]: job if each["name"] == "id" else next(iter(each["examples"]))
        for each in operation.get("parameters", ())
        if each["in"] == "path"
    }
    return operation["path"].format(**values)


def run_examples(api):
    """Sends every example from the top down, and yields its operation and response."""
    job = None
    for operation in operations_in_page_order(api.get("/openapi.json")):
        for body in example_bodies(operation) or [None]:
            query = {each["name"]: each["example"] for each in operation.get("parameters", ()) if "example" in each}
            response = api.client.request(operation["method"], example_path(operation, job), params=query, json=body)
            assert response.is_success, (operation["path"], response.text)
            if response.status_code == 202:
                job = api.finished(response)["id"]
            yield operation, response
