from django.apps import AppConfig


class RatingsConfig(AppConfig):
    name = "ratings"

    def ready(self) -> None:
        from ratings.pair_kind import PairKind  # it imports models, which are ready only now
        from studies.kinds import KINDS

        KINDS.update(dict.fromkeys(("", "plans", "trajectories"), PairKind()))
