import sys

from kattn_core.cli.main import main

sys.exit(main())
