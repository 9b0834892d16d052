import sys

from tokparity.cli import main

sys.exit(main())
