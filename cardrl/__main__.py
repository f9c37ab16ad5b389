import sys

from cardrl.cli import main

sys.exit(main())
