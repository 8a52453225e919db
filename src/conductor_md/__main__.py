import sys

from conductor_md.cli import main

sys.exit(main())
