"""What the action's container runs."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # `python -I` leaves this folder off the path.
    sys.path.insert(0, str(Path(__file__).parent))
    from eval_core.action.main import main

    sys.exit(main())
