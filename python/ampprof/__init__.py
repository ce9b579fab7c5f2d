"""ampprof from Python: profile a block, hand figures to a tracker, and query the history.

The package holds no rules of its own. It loads the shim and runs the `ampprof` program.
"""

from ampprof._metrics import metrics
from ampprof._profile import Profile, profile
from ampprof._queries import Document, Error, diff, runs, show, trend

__all__ = ["Document", "Error", "Profile", "diff", "metrics", "profile", "runs", "show", "trend"]
