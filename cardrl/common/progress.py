"""Progress bars, on standard error."""

import sys
from typing import Any


def progress_bar(total: float, unit: str, shown: bool, **options: Any) -> Any:
    """A bar that appears once a second has passed. In a log file it is redrawn only rarely."""
    from tqdm import tqdm

    pause = 0.2 if sys.stderr is not None and sys.stderr.isatty() else 10
    return tqdm(
        total=total,
        unit=f" {unit}",
        disable=not shown,
        delay=1,
        mininterval=pause,
        miniters=0,
        dynamic_ncols=True,
        **options,
    )
