"""`make bench` runs every benchmark, and `make bench ARGS=engine` one of them."""

import os
import sys
from importlib import import_module

BENCHMARKS = ["engine", "command", "memory", "library", "scale", "rate_limit", "statistics"]

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    import_module(f"tests.benchmarks.{name}").main()
