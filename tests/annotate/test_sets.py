"""Sets, as an annotator without JavaScript meets them."""

import re
from collections import Counter
from datetime import timedelta
from itertools import combinations

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from annotate import checks, exclusions, standing
from annotate.models import Claim
from annotate.questions import ranking
from annotate.questions.ranking import OUTDATED_REASON
from annotate.questions.ranking.insertion import insert, lead_of
from annotate.recruiting.channels import join_path
from importing.editing import withdrawing
from importing.editing.studies import losses
from importing.undoing import undo
from ratings.progress import measure_progress
from sidewise_site.demo import rehearsal
from studies import lifecycle
from studies.jobs import no_progress
from studies.models import Study
from tests.support.studies import import_rows, open_study, plan_rows, run_jobs
from tests.support.visitor import Visitor

FIVE = ("Zephyrine", "Quokkatron", "Marmadillo", "Wombatrix", "Axolotron")  # worst first


class Ranker(Visitor):
    def filled(self, selector, **values):
        """Leaves what the page has filled in."""
        chosen = {each["name"]: each["value"] for each in self.page.select(f"{selector} input[checked]")}
        return super().filled(selector, **(chosen | values))

    def qualities(self):
        return [int(re.search(r"quality (\d+)", self.text(f"[data-side={side}]"))[1]) for side in "ab"]

    def until_ranking(self):
        while not self.has("#ranking"):
            self.judge()
        return self


def ranker(study):
    return Ranker(join_path(study)).start()


def of_sets(size, systems=None, scenarios=1, **settings):
    return open_study(plan_rows(scenarios, FIVE[: systems or size]), set_size=size, **settings)


def winners(study):
    """For each judgment, whether the better system won."""
    return [
        None
        if each.winner == "tie"
        else (FIVE.index(each.system_a) > FIVE.index(each.system_b)) == (each.winner == "a")
        for each in study.judgments.all()
    ]


def assert_counts_hold(study):
    held = Counter(
        study.claims.filter(status__in=Claim.HOLDING, purpose="ordinary").values_list("pair", flat=True)
    )
    assert all(pair.taken == held[pair.pk] for pair in study.pairs.all())
    for annotator in study.annotators.all():
        assert annotator.answers == annotator.judgments.count()


@given(st.lists(st.integers(0, 4), min_size=2, max_size=5), st.text(max_size=2))
def test_insertion_finds_any_ranking_and_asks_nothing_twice(truth, seed):
    leads = {}
    while asks := insert(len(truth), leads, seed).asks:
        assert asks not in leads
        leads[asks] = lead_of(*asks, truth)
    places = insert(len(truth), leads, seed).places
    assert all(lead_of(*pair, places) == lead_of(*pair, truth) for pair in combinations(range(len(truth)), 2))


@pytest.mark.django_db
class TestSets:
    def test_each_candidate_is_scored_once_and_the_set_is_stored_as_all_its_pairs(self):
        study = of_sets(5, judgments_per_pair=1)
        visitor, read, pages = ranker(study), set(), 0
        while not visitor.has("#ranking"):
            on_screen, scores = dict(zip("ab", visitor.qualities(), strict=True)), {}
            for side, quality in on_screen.items():
                assert visitor.has(f"[name={side}_focus][checked]") == (quality in read)
                scores |= {} if quality in read else {f"{side}_focus": quality + 1}
            assert len(scores) <= 1 or not read
            assert not any(name in visitor.response.text for name in FIVE)
            read, pages = read | set(on_screen.values()), pages + 1
            visitor.judge(**scores)
        assert not study.judgments.exists() and visitor.has("[data-side=a]") and visitor.has("[name=winner]")
        assert visitor.judge().has("#finished") and winners(study) == [True] * 10
        rows = study.judgments.all()
        assert len({each.set for each in rows}) == 1 and sum(not each.implied for each in rows) == pages < 9
        assert all(each.scores["a_focus"] == FIVE.index(each.system_a) + 1 for each in rows)
        assert all(bool(each.newer) == (each.seconds is not None) != each.implied for each in rows)
        assert_counts_hold(study)

    @pytest.mark.parametrize(
        ("size", "systems", "budget"), [(3, 5, None), (4, 5, None), (4, 4, 25), (5, 3, None)]
    )
    def test_quotas_stay_exact(self, size, systems, budget):
        settings = {
            "judgments_per_pair": 2,
            "pairs_per_annotator": 13,
            "budget": budget,
            "attention_checks": 1,
        }
        # More pairs than one person's quota, or the work may run out before their check is due.
        study = of_sets(size, systems, scenarios=3 if systems > 3 else 5, **settings)
        while (visitor := ranker(study)).has("form#judgment"):
            visitor.judge_all()
        assert study.judgments.counted().count() == (budget or 2 * study.pairs.count())
        assert all(pair.taken == pair.target for pair in study.pairs.all())
        first = study.annotators.order_by("pk").first()
        assert first.answers <= 13 and first.judgments.filter(purpose="attention").exists()
        assert measure_progress(study).is_complete and study.judgments.exclude(set="").count() > 12
        assert_counts_hold(study)

    def test_the_ranking_can_be_corrected_and_is_checked(self):
        study = of_sets(3, allow_ties=False)
        visitor = ranker(study).until_ranking()
        places = {each["name"]: int(each["value"]) for each in visitor.page.select("#ranking input")}
        assert "from 1 to 3" in visitor.judge(place_1="first").text("#problems")
        assert "no ties" in visitor.judge(**dict.fromkeys(places, 1)).text("#problems")
        again = Ranker(join_path(study))
        again.client = visitor.client
        again.go("get", visitor.page.select_one("#ranking a")["href"])
        assert again.has("[data-side=b]") and not again.has("form#judgment")
        visitor.judge(**{name: 4 - place for name, place in places.items()})
        assert winners(study) == [False] * 3

    def test_changing_the_last_answer_moves_the_newer_candidate(self):
        study = of_sets(3)
        ranker(study).until_ranking().judge("tie")
        assert winners(study).count(None) == 1

    def test_a_lost_reply_or_a_second_tab_is_told_the_truth(self):
        study = of_sets(3)
        visitor, sent = ranker(study), []
        while visitor.has("form#judgment"):
            sent.append(visitor.filled("form#judgment", winner=visitor.better_side()))
            for _ in range(2):
                receipts = [
                    visitor.request("post", *each, HX_Request="true")["X-Sidewise-Receipt"] for each in sent
                ]
            assert set(receipts) == {"REPEATED"}
            other = visitor.request("post", sent[-1][0], sent[-1][1] | {"winner": "tie"}, HX_Request="true")
            skip = visitor.request("post", sent[-1][0] + "skip", {"why": "other"}, HX_Request="true")
            assert [each["X-Sidewise-Receipt"] for each in (other, skip)] == ["NOT_SAVED", "NOT_SKIPPED"]
            visitor.open()
        assert winners(study) == [True] * 3

    @pytest.mark.parametrize("how", ["skip", "stop", "lapse", "close", "exclude"])
    def test_a_set_left_halfway_keeps_its_answers_and_frees_the_rest(self, how):
        study = of_sets(5, judgments_per_pair=1)
        visitor = ranker(study)
        while "no. 4" not in visitor.text():
            visitor.judge()
        if how == "skip":
            lifecycle.set_status(study, Study.Status.PAUSED)
            visitor.send("form#skip")
        elif how == "stop":
            visitor.stop()
        elif how == "lapse":
            study.assignments.update(expires_at=timezone.now() - timedelta(seconds=1))
            run_jobs()
        elif how == "close":
            lifecycle.set_status(study, Study.Status.CLOSED)
        else:
            exclusions.exclude(study.annotators.get(), "A test", "owner")
        assert winners(study) == [True] * 3 and not study.claims.filter(status="leased")
        assert study.judgments.counted().count() == (0 if how == "exclude" else 3)
        assert_counts_hold(study)
        if how == "close":
            visitor.judge()
            assert study.judgments.filter(late=True).count() == 1 and visitor.has("#finished")
        lifecycle.set_status(study, Study.Status.OPEN)
        ranker(study).judge_all()
        assert study.judgments.counted().count() == 10

    @pytest.mark.parametrize("how", ["lapse", "close", "pay"])
    def test_storing_the_set_of_someone_who_has_gone_adds_no_time_to_pay_for(self, how):
        study = of_sets(4)
        ranker(study).judge()
        gone_since = timezone.now() - timedelta(hours=1)
        study.annotators.update(seconds_worked=90, active_at=gone_since)
        if how == "lapse":
            study.assignments.update(expires_at=gone_since)
            run_jobs()
        elif how == "close":
            lifecycle.set_status(study, Study.Status.CLOSED)
        else:
            standing.end(study.annotators.get())
        person = study.annotators.get()
        assert (person.answers, person.seconds_worked, person.active_at) == (1, 90, gone_since)

    def test_stopping_at_the_last_ranking_completes_the_work(self):
        study = of_sets(3, judgments_per_pair=1)
        ranker(study).until_ranking().stop()
        assert winners(study) == [True] * 3 and study.annotators.get().outcome == "complete"

    def test_systems_take_turns_to_enter_and_a_rehearsal_ranks_too(self):
        study = of_sets(3, scenarios=12, judgments_per_pair=1)
        rehearsal.finish(study, careless=0, seed=0, progress=no_progress)
        entries = Counter(
            study.assignments.values_list("positions__candidate__system", "positions__position")
        )
        assert set(entries.values()) == {4} and study.judgments.count() == 36
        assert study.assignments.count() == 12

    def reversed_places(self, visitor):
        return {each["name"]: 4 - int(each["value"]) for each in visitor.page.select("#ranking input")}

    def lapse(self, study):
        study.assignments.update(expires_at=timezone.now() - timedelta(seconds=1))
        run_jobs()

    def test_a_reason_for_an_answer_that_the_ranking_overturned_is_marked(self):
        study = of_sets(3)
        visitor = ranker(study)
        while not visitor.has("#ranking"):
            visitor.judge(reason="Because")
        assert visitor.has(".last-answer #reason")
        visitor.judge(reason="Because", **self.reversed_places(visitor))
        shown = study.judgments.filter(implied=False)
        assert set(shown.values_list("reason", flat=True)) == {OUTDATED_REASON + "Because"}

    def test_stop_sends_the_ranking_as_it_is_on_the_screen(self):
        study = of_sets(3, scenarios=2)
        visitor = ranker(study).until_ranking()
        assert visitor.has("header button[form=judgment][name=stop]")
        assert visitor.judge(stop="", **self.reversed_places(visitor)).has("#finished")
        assert winners(study) == [False] * 3

    def test_a_ranking_that_comes_after_its_lease_replaces_the_one_that_was_stored(self):
        study = of_sets(3)
        visitor = ranker(study).until_ranking()
        self.lapse(study)
        assert winners(study) == [True] * 3
        study.judgments.update(in_look=True)
        visitor.judge(**self.reversed_places(visitor))
        assert winners(study) == [False] * 3 and study.judgments.filter(in_look=True).count() == 3
        assert_counts_hold(study)

    def test_a_set_goes_on_after_a_pause(self):
        study = of_sets(4, judgments_per_pair=1)
        visitor = ranker(study).judge()
        lifecycle.set_status(study, Study.Status.PAUSED)
        self.lapse(study)
        lifecycle.set_status(study, Study.Status.OPEN)
        assert "You will rank 4" in visitor.open().text("#set")
        visitor.judge_all()
        assert winners(study) == [True] * 6 and study.assignments.count() == 1
        assert_counts_hold(study)

    def test_a_set_whose_rest_went_to_others_says_so(self):
        study = of_sets(4, judgments_per_pair=1)
        visitor = ranker(study).judge()
        self.lapse(study)
        on_screen = study.claims.get(status="expired").pair
        study.pairs.filter(pk=on_screen.pk).update(ready=False)
        ranker(study).judge_all()
        study.pairs.update(ready=True)
        assert "ends with these two" in visitor.open().text("#set")
        assert "no longer needed" in visitor.judge().text("[data-notice]")
        assert winners(study) == [True] * 6
        assert_counts_hold(study)

    def test_deleting_a_study_counts_the_answers_of_an_unfinished_set(self):
        study = of_sets(5)
        ranker(study).judge().judge()
        assert losses(study) == ["2 answers from 1 annotator."]

    def test_a_withdrawal_during_a_set_leaves_none_of_the_budget_unspent(self):
        study = of_sets(5, scenarios=8, budget=30, judgments_per_pair=1)
        visitor = ranker(study).judge()
        withdrawing.set_withdrawn(study, True, "owner", candidates=study.assignments.get().candidates[-1:])
        visitor.judge_all()
        assert study.judgments.count() == 30
        assert_counts_hold(study)

    def test_a_candidate_that_a_set_has_yet_to_show_can_be_undone(self, monkeypatch):
        monkeypatch.setattr(
            ranking, "_order_of_entry", lambda _, some, __: sorted(some, key=lambda each: each.pk)
        )
        study = of_sets(4, systems=3, judgments_per_pair=1)
        import_rows(study, plan_rows(1, FIVE[:4])[3:])
        visitor = ranker(study)
        assert len(study.assignments.get().candidates) == 4
        undo(study.imports.latest("pk"), "owner")
        visitor.open().judge_all()
        assert winners(study) == [True] * 3

    def test_a_check_looks_like_the_start_of_a_set_and_a_gold_pair_is_one(self):
        study = of_sets(3, scenarios=12, pairs_per_annotator=20, attention_checks=1, gold_per_annotator=1)
        gold = study.pairs.last()
        checks.make_known(gold, "gold", "a", "", "owner")
        visitor, openings = ranker(study), set()
        while visitor.has("form#judgment"):
            if not study.assignments.get(status="leased").answers:
                openings.add(
                    (visitor.has("#set"), "no. 1" in visitor.text(), "set" in visitor.text("header"))
                )
            visitor.judge()
        assert openings == {(False, False, False)}
        assert study.claims.filter(purpose="attention").exists()
        assert not study.judgments.get(purpose="gold").implied
        newcomer = study.annotators.create(identity="newcomer")
        deal = ranking.deal_set(study, newcomer, Claim(pair=gold, purpose="gold"), room=3)
        assert len(deal.claims) == 3 and set(deal.candidates[:2]) == {gold.first, gold.second}
