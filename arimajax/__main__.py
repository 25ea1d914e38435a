"""`python -m arimajax`."""

import sys

from arimajax.cli import main

if __name__ == "__main__":
    sys.exit(main())
