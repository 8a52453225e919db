"""The real promptfoo, for the tests that run it."""

import os
import shutil
import subprocess

import pytest


def use_real_promptfoo(tmp_path, monkeypatch):
    """The real program, cut off from the network where the system allows that."""
    if not (program := shutil.which(os.environ.get("CONDUCTOR_PROMPTFOO") or "promptfoo")):
        pytest.skip("promptfoo is not installed: put it on PATH or set CONDUCTOR_PROMPTFOO")
    if shutil.which("unshare") and subprocess.run(["unshare", "-rn", "true"], check=False).returncode == 0:
        wrapper = tmp_path / "promptfoo"
        wrapper.write_text(f'#!/bin/sh\nexec unshare -rn "{program}" "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("CONDUCTOR_PROMPTFOO", str(wrapper))
