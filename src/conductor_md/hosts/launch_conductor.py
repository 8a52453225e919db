"""The script that `.conductor/conductor` runs, with the project's root in CONDUCTOR_ROOT.

The launcher record of every activated project holds this file's path, so it must stay here.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from conductor_md.cli import launch

    launch()
