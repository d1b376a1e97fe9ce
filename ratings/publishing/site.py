"""A version as a folder of files that link to each other. The server and the static site show the same."""

from __future__ import annotations

import gzip
import json
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import IO, TYPE_CHECKING, Any

from django.template.loader import render_to_string

from ratings import tables
from ratings.kinds import publication_of
from ratings.publishing import assets, comparisons, history, versions
from ratings.publishing.models import Attachment, Figure, Version
from ratings.publishing.runs import RunPages
from ratings.publishing.versions import published_rows
from ratings.systems import facts_beside
from ratings.tables import Axis, contrast_rows, importance_tables, plot
from sidewise.display.markdown import render_markdown
from sidewise.display.text import render_text
from sidewise.reports.analysis import Context, importance_note, weighted_fits
from sidewise.reports.grid import MOST_FIGURE_ROWS, Grid, category_label, limit_label
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.tables import (
    TABLE_FORMATS,
    WRITERS,
    Table,
    grid_numbers,
    grid_table,
    importance_table,
    latex_text,
)
from sidewise.stats.boards.fitting import Rating
from sidewise.wording import slice_title
from studies.jobs import Progress, no_progress
from studies.kinds import KINDS
from studies.media import open_media

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Drawing


Row = dict[str, Any]
FIGURE_FORMATS = ("svg", "png", "pdf")


class Summaries:
    """The tables and figures that sum a version up."""

    def __init__(self, findings: Row, boards: list[Leaderboard]) -> None:
        self.findings, self.rated = findings, [board for board in boards if board.ratings]
        self.dimensions = dict(findings.get("dimensions", ()))
        self.note = importance_note(
            pooled=any(board.pooled for board in boards),
            marks=filter(findings.get, ("simulated", "interim")),
        )

    @cached_property
    def fits(self) -> dict[Context, Row]:
        return weighted_fits(self.findings)

    @cached_property
    def costed(self) -> list[tuple[Leaderboard, dict[str, float]]]:
        """The boards on which some system has a cost, each with its systems' costs."""
        found = []
        for board in self.rated:
            facts = facts_beside(board, self.findings.get("facts", []))
            costs = {row["system"]: facts.get(row["system"], {}).get("cost") for row in board.ratings}
            if known := {system: cost for system, cost in costs.items() if cost is not None}:
                found.append((board, known))
        return found

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        found: dict[str, Callable[[], Table]] = {}
        if Grid.suits(self.rated):
            grid = Grid(self.rated)
            found["all-boards"] = lambda: grid_table(grid)
            found["all-boards-se"] = lambda: grid_table(grid, with_errors=True)
        if self.fits:
            found["importance"] = lambda: importance_table(
                self.fits, self.findings["contrasts"], self.dimensions, self.note
            )
        return found

    def table_file(self, name: str, suffix: str) -> str:
        if name.startswith("all-boards") and suffix == "csv":
            return grid_numbers(self.rated)
        return WRITERS[suffix](self.tables[name]())

    @cached_property
    def figures(self) -> list[str]:
        rows = sum(len(board.ratings) + 5 for board in self.rated)
        drawn = {
            "all-boards": "all-boards" in self.tables and rows <= MOST_FIGURE_ROWS,
            "importance": self.fits,
            "cost": self.costed,
        }
        return [name for name, is_drawn in drawn.items() if is_drawn]

    def draw(self, name: str, title: str = "") -> Drawing:
        from sidewise.reports.figures import draw_boards
        from sidewise.reports.summary_figures import draw_cost, draw_importance, draw_preview

        if name == "preview":
            return draw_preview(title, self.rated[0])
        if name == "importance":
            return draw_importance(self.fits, self.dimensions, self.note)
        return draw_cost(self.costed) if name == "cost" else draw_boards(self.rated)


class Site:
    """The files of one version, each made when it is read."""

    def __init__(self, version: Version, address: str) -> None:
        """`address` is the installation's, for the citation."""
        self.version, self.findings = version, version.findings
        self.url = address + version.path if version.path else ""
        self.grid = Grid(comparisons.boards_of(self.findings))
        self.boards = self.grid.boards
        self.systems: list[str] = self.findings.get("systems", [])
        self.part = publication_of(version.kind)
        self.data_name = self.part.DATA_NAME
        self.summaries = Summaries(self.findings, self.boards)
        self.attachments = Attachment.objects.filter(version=version.pk)
        self.run_pages = RunPages(version) if version.with_runs else None

    @cached_property
    def names(self) -> list[str]:
        """The name of every file but the runs' videos and screenshots."""
        return [*self.fixed_names, *(self.run_pages.names() if self.run_pages else ())]

    @cached_property
    def fixed_names(self) -> list[str]:
        rated = [number for number, board in enumerate(self.boards, start=1) if board.ratings]
        return [
            *("index.html", self.data_name, "results.json", *assets.OF_EVERY_SITE),
            *(assets.OF_THE_VIEWER if self.run_pages else ()),
            *(["preview.png"] if rated else ()),
            *self.attachments.values_list("name", flat=True),
            *(f"{name}.{suffix}" for name in self.summaries.tables for suffix in WRITERS),
            *(f"{name}.{suffix}" for name in self.summaries.figures for suffix in FIGURE_FORMATS),
            *(f"system-{number}.html" for number in range(1, len(self.systems) + 1)),
            *(
                f"board-{number}.{suffix}"
                for number in rated
                for suffix in ("html", *TABLE_FORMATS, *FIGURE_FORMATS)
            ),
        ]

    def is_streamed(self, name: str) -> bool:
        return name == "results.json" and comparisons.are_aside(self.findings)

    def pieces(self, name: str) -> Iterable[bytes]:
        if self.is_streamed(name):
            return comparisons.whole_findings(self._results(), self.read)
        return [self.read(name)]

    def read(self, name: str) -> bytes:
        """The content of a file that is in `names`."""
        if name in (*assets.OF_EVERY_SITE, *assets.OF_THE_VIEWER):
            return assets.read_asset(name)
        if self.run_pages and self.run_pages.has(name):
            template, context = self.run_pages.page(name)
            return self._render(template, **context)
        if name == self.data_name:
            return published_rows(self.version)
        if attached := self.attachments.filter(name=name).first():
            return gzip.decompress(attached.data)
        if name == "results.json":
            return json.dumps(self._results()).encode()
        if name == "index.html":
            return self._render("index", **self._index(), **self.part.front_page(self.findings))
        stem, suffix = name.split(".")
        if suffix in WRITERS and stem in self.summaries.tables:
            return self.summaries.table_file(stem, suffix).encode()
        if stem in (*self.summaries.figures, "preview"):
            return self._figure(name, None, suffix)
        kind, number, suffix = re.split(r"[-.]", name)
        if kind == "system":
            return self._render("system", **self._system(int(number) - 1))
        board = self.boards[int(number) - 1]
        if suffix == "html":
            return self._render("embed", board=tables.ratings_table(board, self.systems))
        return (
            TABLE_FORMATS[suffix](board).encode()
            if suffix in TABLE_FORMATS
            else self._figure(name, board, suffix)
        )

    def write_zip(self, file: IO[bytes], progress: Progress = no_progress) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(".nojekyll", "")
            for done, name in enumerate(self.names):
                progress("Writing the site’s files", done, len(self.names))
                with archive.open(name, "w", force_zip64=self.is_streamed(name)) as member:
                    member.writelines(self.pieces(name))
            for name, media, variant in self.run_pages.media() if self.run_pages else ():
                progress("Writing the videos and screenshots", 0, 0)
                # Without deflating them, since they are compressed already.
                with (
                    open_media(media, variant) as source,
                    archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member,
                ):
                    shutil.copyfileobj(source, member)

    def _results(self) -> Row:
        if "history" not in self.findings:
            return self.findings
        return self.findings | {"history": history.standing_before(self.version)}

    def _render(self, page: str, **context: Any) -> bytes:
        context |= {
            "version": self.version,
            "kind": KINDS[self.version.kind],
            "findings": self.findings,
            "url": self.url,
            "headline": self.summaries.rated[0].summary if self.summaries.rated else "",
            "is_outdated": not self.version.number
            and versions.has_lost_annotators(self.version.publication.study, self.version),
        }
        context |= {
            "data_name": self.data_name,
            "description_html": render_markdown(self.version.description, links=True),
            "citation": self._citation(),
        }
        return render_to_string(f"publishing/public/{page}.html", context).encode()

    def _figure(self, name: str, board: Leaderboard | None, suffix: str) -> bytes:
        from sidewise.reports.figures import draw_boards, render  # Matplotlib is slow to import

        if (drawn := self.version.figures.filter(name=name).first()) is None:
            figure = (
                draw_boards([board])
                if board
                else self.summaries.draw(name.partition(".")[0], self.version.title)
            )
            drawn = Figure(version=self.version, name=name, content=render(figure, suffix))
            Figure.objects.bulk_create([drawn], ignore_conflicts=True)
        return bytes(drawn.content)

    @cached_property
    def _system_pages(self) -> dict[str, str]:
        return {system: f"system-{number}.html" for number, system in enumerate(self.systems, start=1)}

    def _link_to(self, board: Leaderboard) -> str:
        return f"#board-{self.boards.index(board) + 1}"

    def _panel(self, board: Leaderboard, number: int) -> Row:
        """A board on the front page. A large one of a category shows only its top, since there are many."""
        is_cut = board.category is not ... and comparisons.file_of(self.findings, board)
        top = replace(board, ratings=board.ratings[: tables.MOST_NEIGHBOURS]) if is_cut else board
        return {
            **tables.ratings_table(top, self.systems, known=self.findings, links=self._system_pages),
            **tables.comparison_tables(board),
            "of": is_cut and len(board.ratings),
            "number": number,
            "limit": self.grid.limits.index(board.step_limit),
            "category": self.grid.categories.index(board.category),
        }

    def _tabs(
        self, place_of: Callable[[Leaderboard], Any], label: Callable[[Any], str]
    ) -> list[tuple[str, str]]:
        """A tab for each step limit, or for each category, with a link to its first board. One needs none."""
        firsts: dict[Any, str] = {}
        for board in self.boards:
            firsts.setdefault(place_of(board), self._link_to(board))
        return [(label(place), link) for place, link in firsts.items() if len(firsts) > 1]

    def _index(self) -> Row:
        # A study of one system's attempts has nothing to rank, and is published for what people prefer.
        listed = self.boards if self.summaries.rated or not self.summaries.fits else []
        *earlier, now = history.entries_of(self.version)
        name_of = self.summaries.dimensions.get
        return {
            "summary_tables": list(self.summaries.tables),
            "summary_figures": self.summaries.figures,
            "importance": self.summaries.fits
            and importance_tables(self.findings["importance"], lambda key: name_of(key, key)),
            "contrasts": contrast_rows(self.findings.get("contrasts", []), lambda key: name_of(key, key)),
            "since": earlier
            and {"number": earlier[-1]["number"], "changes": history.changes(earlier[-1], now)},
            "boards": [self._panel(board, number) for number, board in enumerate(listed, start=1)],
            "limit_tabs": listed and self._tabs(attrgetter("step_limit"), limit_label),
            "category_tabs": listed and self._tabs(attrgetter("category"), category_label),
            "overview": tables.overview(self.grid, self.systems, self._link_to),
            "assisted": [
                tables.ratings_table(board, self.systems, links=self._system_pages)
                for board in comparisons.boards_of(self.findings, "assisted")
            ],
        }

    @cached_property
    def _main_boards(self) -> list[Leaderboard]:
        return [
            comparisons.whole(self.findings, board, self.read)
            for board in self.boards
            if board.category is ... and (board.slice or len(self.grid.limits) == 1)
        ]

    def _system(self, index: int) -> Row:
        system = self.systems[index]
        standings = [
            {**row, "title": board.title, "number": number}
            | {"mark": self.grid.mark(board, row), "of": _pool_size(board, row)}
            for number, board in enumerate(self.boards, start=1)
            for row in board.ratings
            if row["system"] == system
        ]
        names = dict(self.findings["dimensions"])
        profiles = [
            (
                slice_title(each["slice"]),
                [score | {"name": names[score["dimension"]], "system": system} for score in own["scores"]],
            )
            for each in self.findings["profiles"]
            for own in each["systems"]
            if own["system"] == system
        ]
        axis = Axis.around([score for _, scores in profiles for score in scores], "mean")
        examples = self.findings["examples"][index] if self.findings.get("examples") else []
        entries = history.entries_of(self.version)
        described = self.findings.get("details", {}).get(system, {})
        return {
            "system": system,
            "described": described,
            # Findings may come from an archive.
            "link": described["link"] if re.match(r"https?://", described.get("link", "")) else "",
            "history": history.of_system(entries, system) if entries[1:] else [],
            "standings": plot(standings, "rating", self.grid.centre, systems=self.systems),
            "scale_note": self.grid.scale_note,
            "rivals": [
                (board.title, plot(rows, "gap", 0))
                for board in self._main_boards
                if (rows := _against_each(board, system))
            ],
            "profiles": [
                (title, plot(scores, "mean", systems=self.systems, axis=axis)) for title, scores in profiles
            ],
            "results": self.run_pages.results_of(system) if self.run_pages else [],
            "examples": [
                each
                | {
                    "prompt_html": render_text(each["prompt"]),
                    "sides": [
                        side | {"html": render_text(side["text"]) if each["is_plan"] else ""}
                        for side in each["sides"]
                    ],
                }
                for each in examples
            ],
        }

    def _citation(self) -> str:
        version = self.version
        fields = {
            "title": f"{{{latex_text(version.title)}}}",
            "author": " and ".join(
                latex_text(name.strip()) for name in version.authors.split(";") if name.strip()
            ),
            "year": str((version.published_at or version.created_at).year),
            "note": f"Version {version.number}" if version.number else "Draft",
            "url": self.url,
        }
        lines = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
        return "\n".join(
            [f"@misc{{sidewise-{version.publication.address}-{version.number or 'draft'},", *lines, "}"]
        )


def _pool_size(board: Leaderboard, row: Rating) -> int:
    """How many systems a rank is among: the ranked ones of its pool."""
    return sum(each["pool"] == row["pool"] and each["rank_best"] is not None for each in board.ratings)


def _against_each(board: Leaderboard, system: str) -> list[Row]:
    """A system's lead over each other one, the largest first."""
    records = tables.records(met for met in board.head_to_head if system in (met["a"], met["b"]))
    rows = []
    for gap in tables.marked(gap for gap in board.gaps if system in (gap["a"], gap["b"])):
        ahead = gap["a"] == system
        rival = gap["b"] if ahead else gap["a"]
        seen = gap if ahead else gap | {"gap": -gap["gap"], "low": -gap["high"], "high": -gap["low"]}
        rows.append(seen | {"rival": rival, "record": records.get((system, rival))})
    return sorted(rows, key=lambda row: -row["gap"])
