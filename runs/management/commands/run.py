import sys
from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.management import CommandError

from evalplatform.errors import Refused
from evalplatform.management import base
from runs.commandline import writing
from runs.commandline.local import LocalRun
from runs.commandline.options import RunOptions, add_arguments
from runs.commandline.outcome import Exit, check_choices, decide
from runs.commandline.remote import RemoteRun


class Command(base.Command):
    help = "Evaluate cases and gate on the scores. Exits 0 passed, 1 gate failed, 2 bad input, 3 cannot say."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_arguments(parser)

    def uses_database(self, options: dict[str, Any]) -> bool:
        return not options["server"]

    def handle(self, **parsed: Any) -> None:
        options = RunOptions.of(parsed)
        run = (RemoteRun if options.server else LocalRun).start(options, partial(check_choices, options=options))
        try:
            self._follow(run, options)
        except Refused as refusal:  # such as a server that went away: the input was good, and the run may go on
            raise CommandError(f"{refusal} {run.address}".strip(), returncode=int(Exit.UNDECIDED)) from None

    def _follow(self, run: LocalRun | RemoteRun, options: RunOptions) -> None:
        with writing.progress_bar(sys.stderr) as show:
            run.play(show)
        outcome = decide(run, options)
        if options.json_output:
            print(outcome.evaluation.model_dump_json(indent=2, ensure_ascii=True))
        else:
            writing.print_scores(outcome.evaluation, sys.stdout)
        writing.print_findings(outcome, sys.stderr if options.json_output else sys.stdout)
        if options.junit:
            writing.write_junit(outcome, run.items(), options.junit)
        if options.summary:
            writing.append_summary(outcome, options.summary)
        if outcome.exit:
            sys.exit(int(outcome.exit))
