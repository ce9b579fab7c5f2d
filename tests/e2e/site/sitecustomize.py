"""Python runs this as each job starts. Collecting garbage less often imports a framework a fifth
sooner, and the tests do that hundreds of times."""

import gc

gc.set_threshold(1_000_000)
