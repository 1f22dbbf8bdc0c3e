"""From what a coordinator asks and what a site allows, to the site's plan."""

from ..conf.schema import Task
from ..core.errors import DeclinedError
from ..ledger.manifest import Terms
from ..privacy.account import Account, Policy
from ..privacy.plan import Budget, Plan, feddpa_plan, make_plan


def _with_limits(task: Task, epsilon: float, delta: float) -> Task:
    return task.model_copy(update={"privacy": task.privacy.model_copy(update={"epsilon": epsilon, "delta": delta})})


def site_plan(
    terms: Terms, units: int, stages: int, policy: Policy, account: Account
) -> tuple[Plan | None, Budget | None]:
    """The plan, if the run is private, and the budget that holds over all runs, if the policy sets one."""
    task, asked = terms.task, terms.task.privacy
    if policy.unit != "none" and asked.name != policy.unit:
        raise DeclinedError(f"its policy requires privacy={policy.unit}, and the run has privacy={asked.name}")
    if asked.name == "none":
        return None, None
    if asked.noise == "feddpa":
        if policy.unit != "none":
            raise DeclinedError("its policy refuses privacy.noise=feddpa, whose ε is no guarantee")
        return feddpa_plan(task, units, stages, len(terms.roster)), None
    if policy.unit == "none":
        return make_plan(task, units, stages), None
    order = account.order or make_plan(_with_limits(task, policy.epsilon, policy.delta), units, stages).order
    budget = Budget(policy.epsilon, policy.delta, order)
    return make_plan(task, units, stages, budget), budget
