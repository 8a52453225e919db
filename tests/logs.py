import json

from jsonschema import validate
from support import CHECKOUT


def assert_valid_logs(repo):
    """Every line of every log in the project fits the event schema and the schema of its type."""
    logs = list((repo.root / ".conductor/state").glob("*/*.jsonl"))
    assert logs
    for log in logs:
        for line in log.read_bytes().splitlines():
            event = json.loads(line)
            for name, value in (("event", event), (event["type"], event["data"])):
                validate(value, json.loads((CHECKOUT / f"session/schemas/{name}.json").read_bytes()))
