"""The script that `.conductor/conductor` runs, with the project's root in CONDUCTOR_ROOT."""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    if is_hook := sys.argv[1:2] == ["hook"]:
        from conductor_md.hosts.hurry import hurry

        hurry()
    from conductor_md.cli import main
    from conductor_md.hosts.launcher import agent_command

    os.environ["CONDUCTOR_COMMAND"] = agent_command(os.environ.pop("CONDUCTOR_ROOT"))
    code = main()
    if is_hook:  # all is on the disk, and tearing the interpreter down would only take time
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
