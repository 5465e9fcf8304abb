"""A comparison's verdict in plain sentences."""

from judging.items import counted
from judging.statistics.averages import LEAST_VALID_PERCENT, enough_valid
from judging.statistics.intervals import Sample
from judging.statistics.verdicts import Decision, Side


def explain(
    decision: Decision, candidate: Side, baseline: Side, margin: float, unmatched: int, needed: int | None
) -> str:
    sentence = _verdict(decision, candidate, baseline, margin, needed)
    if unmatched and decision.difference:
        sentence += f" Left out, because only one side has them in this form: {counted(unmatched, 'case')}."
    return sentence


def _verdict(decision: Decision, candidate: Side, baseline: Side, margin: float, needed: int | None) -> str:
    if decision.doubt == "unfinished":
        return "No verdict yet: an evaluation is still running."
    if decision.doubt == "too_few_valid":
        name, side = (
            ("baseline", baseline) if enough_valid(candidate.valid, candidate.total) else ("candidate", candidate)
        )
        return (
            f"No verdict: the {name} has {side.valid}/{side.total} valid results, "
            f"and at least {LEAST_VALID_PERCENT}% are needed."
        )
    if not decision.difference:
        return (
            "No verdict: no case was scored on both sides. "
            "Cases are paired only when their messages, persona, metadata and scoring items are the same."
        )
    if decision.doubt == "judges_differ":
        return "No verdict: the judges differ. Judge one side again with the other's judge and instructions."
    figures = _figures(decision.difference)
    if decision.doubt == "timeouts" and decision.with_timeouts:
        timeouts = counted(sum(candidate.timeouts.values()), "timeout")
        strict = _figures(decision.with_timeouts)
        return f"No verdict: counting the candidate's {timeouts} as 0, the difference is {strict}."
    if decision.verdict == "better":
        return f"The candidate is better than the baseline: {figures}."
    if decision.verdict == "no_worse":
        return f"The candidate is no worse than the baseline, within a margin of {margin:g} points: {figures}."
    if decision.verdict == "worse":
        return f"The candidate is worse than the baseline: {figures}."
    outlook = "No practical number of cases would settle it at this margin."
    if needed:
        outlook = f"About {counted(needed, 'more case')} like these would settle it."
    return f"Not enough evidence to rule out a loss of {margin:g} points: {figures}. {outlook}"


def _figures(difference: Sample) -> str:
    low, high = difference.interval
    cases = counted(difference.size, "case")
    return f"{difference.mean:+z.1f} points over {cases} (95% interval {low:+.1f} to {high:+.1f})"
