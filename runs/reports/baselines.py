"""An agent's pinned baseline, which its other evaluations are compared with."""

from django.core.cache import cache

from evalplatform.agents.models import Agent
from evalplatform.errors import Conflict, Refused
from evalplatform.teams.access import Actor
from runs.models import Baseline, Run
from runs.reports.comparison import ComparisonVerdict, verdict_of_each_model
from runs.reports.pairing import Contender
from runs.reports.summary import KEPT_SECONDS, state_key


def pin_baseline(actor: Actor, run: Run, model: int = 0) -> Baseline:
    """Takes the place of the agent's present baseline."""
    actor.require_edit(run)
    if run.kind == Run.Kind.DRAFT_CHECK:
        raise Refused("A draft check cannot be a baseline.")
    if not run.agent:
        raise Refused("Only an evaluation of an agent can be pinned as its baseline.")
    if run.active:
        raise Conflict("Wait until this evaluation has ended before pinning it.")
    Contender(run, model).check("model", "trial")
    baseline, _ = Baseline.objects.update_or_create(agent=run.agent, defaults={"run": run, "model_index": model})
    actor.audit("pinned as baseline", run, run.snapshot.models[model].label)
    return baseline


def unpin_baseline(actor: Actor, agent: Agent) -> None:
    actor.require_edit(agent)
    if Baseline.objects.filter(agent=agent).delete()[0]:
        actor.audit("unpinned the baseline of", agent)


def baseline_of(run: Run) -> Baseline | None:
    """The baseline of the run's agent, which may be this very run."""
    if not run.agent_id or run.kind == Run.Kind.DRAFT_CHECK:
        return None
    return Baseline.objects.select_related("run__current_pass").filter(agent=run.agent_id).first()


def baseline_verdicts(run: Run) -> list[ComparisonVerdict]:
    """One for each model. None while the run is active, or if it shares no metric with the baseline."""
    baseline = baseline_of(run)
    if not baseline or baseline.run_id == run.pk or run.active:
        return []
    key = f"baseline:{state_key(run)}:{state_key(baseline.run)}:{baseline.model_index}"
    if (verdicts := cache.get(key)) is None:
        try:
            verdicts = verdict_of_each_model(run, baseline.run, baseline.model_index)
        except Refused:
            verdicts = []
        cache.set(key, verdicts, KEPT_SECONDS)
    return verdicts
