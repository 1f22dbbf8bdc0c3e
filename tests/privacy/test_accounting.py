import dp_accounting as google
import pytest
from hedgerow.conf.schema import Privacy, Train
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.errors import DeclinedError, SettingError
from hedgerow.privacy.account import Account
from hedgerow.privacy.accounting import ORDERS, Release, best_order, epsilon, epsilon_at
from hedgerow.privacy.plan import Budget, feddpa_plan, make_plan
from hedgerow.runtime.configure import configure
from hypothesis import given, settings
from hypothesis import strategies as st

TASK = configure([], Catalogue()).task


def task(rounds=20, epochs=2, batch_size=128, name="record", **privacy):
    changes = {"privacy": Privacy(name=name, **privacy), "train": Train(epochs=epochs, batch_size=batch_size)}
    return TASK.model_copy(update={"rounds": rounds, **changes})


def independent(accountant, releases, delta):
    for release in releases:
        event = google.GaussianDpEvent(release.sigma)
        if release.steps:
            accountant.compose(
                event if release.rate == 1 else google.PoissonSampledDpEvent(release.rate, event), release.steps
            )
    return accountant.get_epsilon(delta)


@pytest.mark.parametrize("target", [0.1, 0.5, 1, 8, 20, 50])
@pytest.mark.parametrize("name", ["record", "client"])
def test_epsilon_agrees_with_an_independent_accountant(target, name):
    plan = make_plan(task(name=name, epsilon=target), 1200, 3)
    assert 0.99 * target < plan.epsilon <= target
    renyi = independent(google.rdp.RdpAccountant(ORDERS), plan.releases, 1e-5)
    tight = independent(google.pld.PLDAccountant(value_discretization_interval=target / 4000), plan.releases, 1e-5)
    # At fractional orders dp-accounting sums absolute terms, which gives a looser bound than Opacus's.
    assert 0.9 * renyi <= plan.epsilon <= 1.001 * renyi
    assert tight <= plan.epsilon <= 1.2 * tight


@pytest.mark.parametrize("release", [Release(0.8, 0.01, 5000), Release(4.0, 0.3, 200), Release(30.0, 1.0, 3)])
def test_the_search_finds_the_best_order(release):
    assert epsilon([release], 1e-5) == min(epsilon_at([release], 1e-5, order) for order in ORDERS)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    units=st.integers(1, 20_000),
    batch_size=st.integers(8, 2048),
    epochs=st.integers(1, 5),
    stages=st.integers(0, 3),
    target=st.sampled_from([0.3, 1.0, 8.0, 30.0]),
    asked=st.lists(st.booleans(), min_size=4, max_size=12),
)
def test_spent_never_exceeds_the_target(units, batch_size, epochs, stages, target, asked):
    plan = make_plan(task(len(asked), epochs, batch_size, epsilon=target), units, stages)
    account, spent = Account(), 0.0
    for number, is_asked in enumerate(asked):
        if is_asked:
            account = account.charged(
                "run", plan.statistics if number < stages else plan.training, "record", plan.order
            )
            account = Account.model_validate_json(account.model_dump_json())  # A restart.
            account.require_within(Budget(target, 1e-5, plan.order))
            assert spent < (spent := account.spent_in("run", 1e-5)) <= target


def test_runs_compose_until_the_budget_is_spent():
    release = Release(3.0, 1.0, 1)
    budget = Budget(4.0, 1e-5, best_order([Release(3.0, 1.0, 6)], 1e-5))
    account = Account()
    with pytest.raises(DeclinedError, match="budget"):
        for run in range(100):
            (account := account.charged(str(run), release, "record", budget.order)).require_within(budget)
    assert epsilon([Release(3.0, 1.0, run)], 1e-5) <= 4.0 < account.spent(1e-5)
    assert run == 6


def test_a_budget_raises_the_noise():
    free = make_plan(task(epsilon=50), 1000, 1)
    held = make_plan(task(epsilon=50), 1000, 1, Budget(2.0, 1e-5, 10.0))
    assert held.training.sigma > free.training.sigma
    assert held.epsilon <= 2.0


def test_units_of_privacy_do_not_mix():
    account = (
        Account().charged("a", Release(9.0, 1.0, 1), "record", 8.0).charged("b", Release(9.0, 1.0, 1), "client", 8.0)
    )
    assert account.spent(1e-5) == float("inf")


def test_feddpa_noise_is_reported_with_its_true_epsilon():
    plan = feddpa_plan(task(15, 3, 16, "client", epsilon=8, delta=0.1, noise="feddpa"), 7325, 0, 10)
    assert plan.epsilon > 500


def test_an_unreachable_epsilon_is_refused():
    with pytest.raises(SettingError, match="cannot be reached"):
        make_plan(task(epsilon=0.01, delta=1e-15), 1000, 0)
