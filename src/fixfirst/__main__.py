"""`python -m fixfirst`, for where the `fixfirst` script is not on the path."""

import sys

from fixfirst.cli import main

if __name__ == "__main__":
    sys.exit(main())
