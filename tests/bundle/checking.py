import mistune

_parse = mistune.create_markdown(renderer=None)


def headings(text):
    """The headings that a Markdown reader sees. An open fence would swallow those after it."""
    found = (token for token in _parse(text) if token["type"] == "heading")
    return ["".join(child.get("raw", "") for child in token["children"]) for token in found]


def assert_sound(bundle, cap=9_500):
    text, route = bundle
    assert len(text) <= len(text.encode()) <= cap
    titles = headings(text)
    assert titles[:2] == ["Conductor", "Task"]
    assert sum(title.startswith("Role: ") and "/" in title for title in titles) == len(route.in_force().roles)
    assert all(gate.reason in text for gate in route.gates if not gate.allowed)
