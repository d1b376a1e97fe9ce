from django.apps import AppConfig


class StepLabelsConfig(AppConfig):
    name = "step_labels"

    def ready(self) -> None:
        from annotate.questions import QUESTIONS  # it imports models, which are ready only now
        from step_labels.kind import StepLabelsKind
        from step_labels.question import LabelsQuestion
        from studies.kinds import KINDS

        KINDS["steps"] = StepLabelsKind()
        QUESTIONS.append(LabelsQuestion())
