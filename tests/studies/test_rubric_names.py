"""What a rubric's dimensions are called and which of them an export has, and a researcher's own texts."""

import pytest

from annotate.export import score_columns
from sidewise.rubric import Dimension
from studies import prose, rubrics
from tests.importing.editing.helpers import invoke
from tests.support.studies import SYSTEMS, open_study

pytestmark = pytest.mark.django_db


def ask(study, *named):
    rubrics.revise_rubric(
        study, "scores", [Dimension(key, name, asks, "", "", "") for key, name, asks in named]
    )
    study.rubrics.filter(pk=study.rubric.pk).update(used=True)
    return [rubrics.dimension_names(study)[each["key"]] for each in study.rubric.dimensions]


def test_only_a_reworded_dimension_is_numbered():
    study, names = open_study(), ["Length", "正確さ", "速さ", "Fit to API v2"]
    assert ask(study, *(("", name, "How?") for name in names)) == names
    assert score_columns(study)[::2] == ["a_length_2", "a_dimension", "a_dimension_2", "a_fit_to_api_v2"]
    assert ask(study, ("length_2", "Length", "How long?")) == ["Length (wording 2)"]


def test_the_winner_alone_has_no_scores_and_no_warning_about_harm():
    study = open_study()
    invoke("setup", study.slug, "--rubric", "winner")
    study.refresh_from_db()
    assert (score_columns(study), study.content_warning) == ([], "")


def test_a_rubric_that_names_a_system_gets_a_warning():
    study = open_study()
    ask(study, ("", "Style", f"Is it as terse as {SYSTEMS[0]}?"))
    assert f"This names {SYSTEMS[0]}" in invoke("setup", study.slug).stderr


def test_a_bare_address_is_a_link_and_a_file_name_is_not():
    html = prose.as_html("See https://lab.example.org/ethics, or ask ethics@example.org about main.py.")
    assert 'href="https://lab.example.org/ethics"' in html and 'href="mailto:ethics@example.org"' in html
    assert html.count("<a ") == 2
