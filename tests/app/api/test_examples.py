"""What "Try it out" in /docs sends must work."""

from tests.app.serving import answer


def test_every_example_body_is_accepted(server):
    document = answer(server.api.get(f"{server.url}/openapi.json"))
    statuses = {}
    for path, operations in document["paths"].items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        if "application/json" in content and not path.endswith("/session"):
            schema = content["application/json"]["schema"]
            name = schema.get("oneOf", [schema])[0]["$ref"].rpartition("/")[2]
            # Without an example of its own, the page makes one up from the types.
            for example in document["components"]["schemas"][name].get("examples", [{}]):
                statuses[path] = server.api.post(server.url + path, json=example).status_code
    assert len(statuses) >= 7
    assert {path: status for path, status in statuses.items() if status >= 400} == {}
