import sys
from argparse import ArgumentParser
from typing import Any

from cases.library import dataset_of
from evalplatform.agents.models import Agent
from evalplatform.llm.outbound import allow_private_host
from evalplatform.management import base
from evalplatform.serving import serve
from evalplatform.teams.access import Actor
from runs.commandline import writing
from runs.commandline.local import LocalRun
from runs.demo import project
from runs.demo.server import stand_ins
from runs.models import Run
from runs.planning import plan_run
from runs.start import store_plan


class Command(base.Command):
    help = "Evaluate an example agent on rule-based stand-in models, then serve the results. Needs no key or network."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--no-serve", action="store_true")

    def handle(self, *, port: int, no_serve: bool, **options: Any) -> None:
        with stand_ins() as url:
            allow_private_host("127.0.0.1")
            actor, agent = project.set_up(url)
            _evaluate(actor, agent)
            print(
                "\nThe models and the judge here are rule-based stand-ins. To run the same cases on a real model, set "
                f"OPENAI_API_KEY and put its name for NAME:\n\n  {sys.argv[0]} run --project {project.SLUG} "
                f"--agent {agent.pk} --dataset {dataset_of(agent).pk} "
                "--model openai/NAME --judge openai/NAME --user-model openai/NAME\n"
            )
            if not no_serve:
                serve("127.0.0.1", port, with_workers=True, ready=lambda address: _print_login(actor, address))


def _evaluate(actor: Actor, agent: Agent) -> None:
    run = LocalRun(actor, store_plan(actor, plan_run(actor, project.run_request(agent)), local=True), {})
    with writing.progress_bar(sys.stderr) as show:
        run.play(show)
    # It used no key of this process's own, so workers may retry it or judge it again.
    Run.objects.filter(pk=run.run.pk).update(local=False)
    writing.print_scores(run.evaluation(), sys.stdout)


def _print_login(actor: Actor, address: str) -> None:
    assert actor.user
    password = project.new_password(actor.user)
    print(f"Admin:    {address}/admin/\nUsername: {actor.user.username}\nPassword: {password}\n", flush=True)
    print("Stop it with Ctrl-C.", flush=True)
