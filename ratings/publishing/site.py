"""A version as a folder of files that link to each other. The server and the static site show the same."""

from __future__ import annotations

import gzip
import json
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from django.template.loader import render_to_string

from ratings import tables
from ratings.kinds import publication_of
from ratings.publishing import assets, comparisons, history, versions
from ratings.publishing.freezing import published_rows
from ratings.publishing.models import Attachment, Figure, Version
from ratings.publishing.runs import RunPages
from ratings.tables import Axis, contrast_rows, importance_tables, plot, with_facts
from sidewise.display.markdown import render_markdown
from sidewise.display.text import render_text
from sidewise.reports.analysis import Context, importance_note, weighted_fits
from sidewise.reports.grid import MOST_FIGURE_ROWS, Grid, category_label, limit_label, place, without_repeats
from sidewise.reports.scales import shared_note, shared_reference, side_by_side
from sidewise.reports.tables import (
    TABLE_FORMATS,
    WRITERS,
    Table,
    grid_numbers,
    grid_table,
    importance_table,
    latex_text,
)
from sidewise.reports.text import board_title
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.wording import slice_title
from studies.jobs import Progress, no_progress
from studies.kinds import KINDS
from studies.media import open_media

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Drawing


Row = dict[str, Any]
FIGURE_FORMATS = ("svg", "png", "pdf")


class Summaries:
    """Matplotlib is slow to import, so each figure imports it when it is drawn."""

    def __init__(self, findings: Row, boards: list[Row]) -> None:
        self.findings, self.rated = findings, [board for board in boards if board["ratings"]]
        self.dimensions = dict(findings.get("dimensions", ()))
        self.note = importance_note(
            pooled=any(board["pooled"] for board in boards),
            marks=filter(findings.get, ("simulated", "interim")),
        )

    @cached_property
    def fits(self) -> dict[Context, Row]:
        return weighted_fits(self.findings)

    @cached_property
    def costed(self) -> list[Row]:
        return [board for each in self.rated if (board := with_facts(each, self.findings))["has_cost"]]

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        found: dict[str, Callable[[], Table]] = {}
        if grid := Grid.of(self.rated):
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
        rows = sum(len(board["ratings"]) + 5 for board in self.rated)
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
    def __init__(self, version: Version, address: str) -> None:
        """`address` is the installation's, for the citation."""
        self.version, self.findings = version, version.findings
        self.url = address + version.path if version.path else ""
        self.boards: list[Row] = without_repeats(self.findings.get("leaderboards", []))
        self.systems: list[str] = self.findings.get("systems", [])
        self.part = publication_of(version.kind)
        self.data_name = self.part.DATA_NAME
        self.summaries = Summaries(self.findings, self.boards)
        self.attachments = Attachment.objects.filter(version=version.pk)
        self.run_pages = RunPages(version) if version.with_runs else None

    @cached_property
    def names(self) -> list[str]:
        """Of every file but the runs' videos and screenshots."""
        return [*self.fixed_names, *(self.run_pages.names() if self.run_pages else ())]

    @cached_property
    def fixed_names(self) -> list[str]:
        rated = [number for number, board in enumerate(self.boards, start=1) if board["ratings"]]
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
        """`name` is one of `names`."""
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
            # Findings may come from an archive, so a stored link is never used.
            board = board | {"ratings": [row | {"link": ""} for row in board["ratings"]]}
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
            "headline": self.summaries.rated[0]["summary"] if self.summaries.rated else "",
            "is_outdated": not self.version.number
            and versions.has_lost_annotators(self.version.publication.study, self.version),
        }
        context |= {
            "data_name": self.data_name,
            "description_html": render_markdown(self.version.description, links=True),
            "citation": self._citation(),
        }
        return render_to_string(f"publishing/public/{page}.html", context).encode()

    def _figure(self, name: str, board: Row | None, suffix: str) -> bytes:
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

    def _linked(self, board: Row, number: int) -> Row:
        pages = {system: f"system-{index}.html" for index, system in enumerate(self.systems, start=1)}
        ratings = [row | {"link": pages[row["system"]]} for row in board["ratings"]]
        return board | {"ratings": ratings, "number": number, "link": f"#board-{number}", "key": number}

    def _index(self) -> Row:
        boards = [self._linked(board, number) for number, board in enumerate(self.boards, start=1)]
        # A study of one system's attempts has nothing to rank, and is published for what people prefer.
        listed = boards if self.summaries.rated or not self.summaries.fits else []
        shown = [
            tables.board_tables(tables.with_facts(_abridged(board), self.findings), self.systems)
            for board in listed
        ]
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
            **_tabbed(shown),
            "overview": tables.overview(boards, self.systems),
            "assisted": [
                tables.ratings_table(self._linked(board, 0), self.systems)
                for board in self.findings.get("assisted", [])
            ],
        }

    @cached_property
    def _main_boards(self) -> list[Row]:
        limits = {place(board, "step_limit") for board in self.boards}
        return [
            comparisons.whole(board, self.read)
            for board in self.boards
            if "harm_category" not in board["slice"] and (board["slice"] or len(limits) == 1)
        ]

    @cached_property
    def _side_by_side(self) -> list[Row]:
        return side_by_side(self.boards)

    def _system(self, index: int) -> Row:
        system = self.systems[index]
        standings = [
            row | {"title": board_title(board), "number": number, "of": _pool_size(board, row)}
            for number, board in enumerate(self._side_by_side, start=1)
            for row in board["ratings"]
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
            "standings": plot(standings, "rating", shared_reference(self.boards), systems=self.systems),
            "scale_note": shared_note(self._side_by_side),
            "rivals": [
                (board_title(board), plot(rows, "gap", 0))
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


def _tabbed(boards: list[Row]) -> Row:
    """The boards, each with its place among the tabs, and the tabs for step limits and for categories."""
    limits, categories = (
        list(dict.fromkeys(place(board, column) for board in boards))
        for column in ("step_limit", "harm_category")
    )
    placed: list[Row] = [
        board
        | {"limit": limits.index(place(board, "step_limit"))}
        | {"category": categories.index(place(board, "harm_category"))}
        for board in boards
    ]

    def tabs(kind: str, labels: list[str]) -> list[tuple[str, str]]:
        firsts = {board[kind]: board["link"] for board in reversed(placed)}
        return [(label, firsts[index]) for index, label in enumerate(labels)] if labels[1:] else []

    return {
        "boards": placed,
        "limit_tabs": tabs("limit", list(map(limit_label, limits))),
        "category_tabs": tabs("category", list(map(category_label, categories))),
    }


def _abridged(board: Row) -> Row:
    """The front page has a board for each category at each step limit, so a large one shows its top."""
    if "comparisons" not in board or "harm_category" not in board["slice"]:
        return board
    return board | {"ratings": board["ratings"][: tables.MOST_NEIGHBOURS], "of": len(board["ratings"])}


def _pool_size(board: Row, row: Row) -> int:
    """A rank is among the systems of one pool."""
    return sum(each["pool"] == row["pool"] and each["rank_best"] is not None for each in board["ratings"])


def _against_each(board: Row, system: str) -> list[Row]:
    own = [met for met in board["head_to_head"] if system in (met["a"], met["b"])]
    records = tables.records({"head_to_head": own})
    rows = []
    for gap in board["gaps"]:
        if system in (gap["a"], gap["b"]):
            ahead = gap["a"] == system
            rival = gap["b"] if ahead else gap["a"]
            seen = gap if ahead else gap | {"gap": -gap["gap"], "low": -gap["high"], "high": -gap["low"]}
            rows.append(
                seen
                | {
                    "rival": rival,
                    "record": records.get((system, rival)),
                    "significant": gap["p_adjusted"] < SIGNIFICANCE,
                }
            )
    return sorted(rows, key=lambda row: -row["gap"])
