"""The `evalplatform` console script."""

import gc
import os
import sys


def main() -> None:
    # By default the collector would rescan Django and every waiting conversation many times a second.
    gc.set_threshold(50_000, 20, 20)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalplatform.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
