from collections import Counter
from itertools import combinations, count

from hypothesis import given
from hypothesis import strategies as st

from studies.allocation import Allocation, Group, Quotas


def groups(scenarios, systems, attempts=1, categories=1):
    numbers, made = count(1), []
    for scenario in range(scenarios):
        members = {system: [next(numbers) for _ in range(attempts)] for system in range(1, systems + 1)}
        system_of = {candidate: system for system, own in members.items() for candidate in own}
        made.append(Group(scenario, None, str(scenario % categories), members, system_of))
    return made


def planned(made, judgments, judged=(), per_pair=3, overlap=0.0, set_size=2, same_system=True):
    allocation = Allocation(made, {}, dict(judged), Quotas(per_pair, overlap, 2, set_size, same_system))
    allocation.spend(judgments, 10**6)
    return [
        (group, tuple(group.system_of[each] for each in item), more)
        for item, (group, more) in allocation.added.items()
    ]


@given(
    st.tuples(st.integers(1, 6), st.integers(1, 5), st.integers(1, 3)),
    st.integers(0, 400),
    st.fixed_dictionaries(
        {
            "per_pair": st.integers(1, 4),
            "overlap": st.sampled_from([0, 0.3, 1]),
            "set_size": st.integers(2, 5),
            "same_system": st.booleans(),
        }
    ),
)
def test_a_budget_is_spent_exactly_and_no_pair_passes_its_quota(sizes, budget, quotas):
    made = groups(*sizes)
    allowed = sum(
        quotas["same_system"] or a != b for each in made for a, b in combinations(each.system_of.values(), 2)
    )
    plan = planned(made, budget, **quotas)
    assert sum(more for *_, more in plan) == min(budget, allowed * quotas["per_pair"])
    assert all(
        0 < more <= quotas["per_pair"] and (quotas["same_system"] or a != b) for _, (a, b), more in plan
    )


def test_a_new_system_gets_the_work_until_it_has_caught_up():
    judged = {(None, *matchup): 300 for matchup in combinations((1, 2, 3), 2)}
    met = Counter()
    for _, matchup, more in planned(groups(100, 4), 600, judged, overlap=0.2):
        met[matchup] += more
    assert set(met) == {(1, 4), (2, 4), (3, 4)} and max(met.values()) - min(met.values()) <= 3


def test_a_thin_budget_still_joins_all_systems_and_spreads_over_scenarios():
    plan = planned(groups(200, 60, categories=4), 300)
    assert set(Counter(system for _, matchup, _ in plan for system in matchup).values()) <= {9, 10, 11}
    reached = {1}
    for _ in range(10):
        reached |= {system for _, matchup, _ in plan if reached & set(matchup) for system in matchup}
    assert len(reached) == 60 and len({group.scenario for group, *_ in plan}) > 170


def test_a_budget_in_sets_buys_whole_sets():
    plan = planned(groups(50, 5), 60, set_size=4)
    assert set(Counter(group.scenario for group, *_ in plan).values()) == {6}
