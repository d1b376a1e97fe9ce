"""Harbor's Agent Trajectory Interchange Format, with its continuations and its subagents."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.atif.files import is_a_summarisers, parts_of
from sidewise.formats.readers.atif.steps import AtifSteps
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.systems import model_settings
from sidewise.formats.values import as_count, as_dict, as_name, dig, total

ORDER = 21
NAME = "ATIF trajectories"


def recognises(source: Source) -> bool:
    return {"schema_version", "agent", "steps"} <= as_dict(source.document).keys()


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(starts_among(sources), NAME, runs_in)
    for source in sources:
        if str(source.path) not in intake.used:
            intake.use(source.path)
            intake.leave_out(source.name, "another trajectory names it as a subagent or a continuation")


def starts_among(sources: Sequence[Source]) -> list[Source]:
    """Without the continuations and the subagents, none of which is a run of its own."""
    parts = {part.path for source in sources for part in parts_of(source)}
    return [source for source in sources if source.path not in parts]


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    if dig(source.document, "agent", "extra", "continuation_index"):
        intake.warn(source.name, "left out: it continues a trajectory that is not in this import.")
    elif is_a_summarisers(source):
        intake.leave_out(source.name, "a summary that was written during a run, and no run itself")
    else:
        yield read_run([source], intake)


def read_run(stages: Sequence[Source], intake: Intake) -> Run:
    chat = Conversation(intake, stages[0])
    chat.adds_tagged_context = dig(stages[0].document, "agent", "name") in ("claude-code", "codex")
    steps = AtifSteps(chat)
    for stage in stages:
        steps.read_file(stage)
    scaffold = as_name(steps.agent.get("name"))
    run = chat.to_run(
        NAME,
        "",
        scaffold,
        expects_step_limit=True,
        video=steps.media.video,
        facts=Facts(
            cost=total(*(each.get("total_cost_usd") for each in steps.metrics)),
            tokens=as_count(
                *(
                    each.get(f"total_{kind}_tokens")
                    for each in steps.metrics
                    for kind in ("prompt", "completion")
                )
            ),
        ),
        aliases=[as_name(steps.agent.get("provider"))],
        settings=model_settings(steps.agent.get("extra")),
        config=steps.agent.get("extra"),
    )
    run.system = run.system or scaffold
    run.counts = {
        "step": len(run.steps),
        "tool_call": run.calls or 0,
        **steps.media.counts,
        "absent_subagent_file": steps.absent_subagents,
        "subagent": run.counts["subagent"],
    }
    return run
