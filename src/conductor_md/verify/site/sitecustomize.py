"""Python loads this in a check, so that a package which is installed in editable mode comes from the copy.

Without it, the tests of the files as they were before a task would import the task's code.
It runs in the project's own Python, which may be old, so it imports nothing of Conductor's.
"""

import os
import sys

_ROOT, _COPY = os.environ.get("CONDUCTOR_ORIGINAL", ""), os.environ.get("CONDUCTOR_COPY", "")


def _in_copy(path: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    return _COPY + real[len(_ROOT) :] if (real + os.sep).startswith(_ROOT + os.sep) else path


def _redirect() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [_in_copy(path) for path in sys.path if path != here]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # the finder that setuptools installs
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: _in_copy(path) for package, path in mapping.items()})
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this file stands in front of
    except ImportError:
        sys.modules[__name__] = ours


if _ROOT and __name__ == "sitecustomize":
    _redirect()
