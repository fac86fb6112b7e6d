import sys

from eval_core.cli import main

sys.exit(main())
