"""300 random histories, in which the jobs meet."""

import sys

from tests.histories.run import main

if __name__ == "__main__":
    sys.exit(main())
