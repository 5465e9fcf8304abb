"""The `evalplatform` console script."""

import gc
import os
import sys


def relax_collector() -> None:
    """By default it would rescan Django and every waiting conversation many times a second."""
    gc.set_threshold(50_000, 20, 20)


def main() -> None:
    relax_collector()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalplatform.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
