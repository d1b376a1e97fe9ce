"""Nothing that an annotator's browser receives may name a system."""

import json
import re

import pytest
from PIL import Image, PngImagePlugin

from annotate.recruiting.channels import join_path
from studies import lifecycle
from studies.models import Role, Study
from tests.support.coding_runs import coding_rows
from tests.support.studies import SYSTEMS, import_paths, open_study, plan_rows, run_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)> [x](javascript:alert(3)) ![y](http://example.org/y.png)"


def media_addresses(visitor):
    addresses = [each["src"] for each in visitor.page.select("[data-side] [src]:not([src^='data:'])")]
    for side in visitor.page.select("[data-stage]"):
        stage = json.loads(side["data-stage"])
        addresses += [
            f"{stage['url']}{index}/{size}" for index in stage["screens"] for size in ("light", "full")
        ]
    return addresses


def text_addresses(visitor):
    searches = [f"{side['data-texts']}?q=e" for side in visitor.page.select("[data-texts]")]
    return searches + [link["href"] for link in visitor.page.select("a.more")]


def everything_received(study):
    """Pages, addresses, headers, cookies, long texts, searches and media, from consent to the end."""
    visitor = Visitor(join_path(study)).start()
    while visitor.has("form#judgment"):
        for address in media_addresses(visitor) + text_addresses(visitor):
            assert visitor.request("get", address).status_code == 200
        visitor.judge("a")
    assert visitor.has("#finished") and study.judgments.exists()
    pages, media = [], []
    for response in visitor.responses:
        pages.append(
            f"{response.request} {response.redirect_chain} {dict(response.headers)} {response.cookies}"
        )
        if response.streaming:
            media.append(b"".join(response.streaming_content))
        else:
            # The first screens are in the page, and are fetched by their addresses as well.
            pages.append(re.sub(r'data:image/jpeg;base64,[^"]+', "", response.text))
    return "\n".join(pages), b"".join(media)


def test_no_name_reaches_the_annotator_of_plans():
    rows = plan_rows(2)
    rows[0] |= {"plan": "ZEPHYRINE here, not quokkatron. **Marmadillo**’s idea."}
    study = open_study(rows, name="Zephyrine against Quokkatron")
    pages, _ = everything_received(study)
    assert not re.search("|".join(SYSTEMS), pages, re.IGNORECASE)


def test_no_name_or_reasoning_reaches_the_annotator_of_runs(tmp_path):
    rows = run_rows(tmp_path, steps=3)
    for path in tmp_path.glob("*.png"):
        metadata = PngImagePlugin.PngInfo()
        metadata.add_text("Author", path.stem)
        Image.open(path).copy().save(path, pnginfo=metadata)
    pages, media = everything_received(open_study(rows, tmp_path))
    assert media and "in private" not in pages
    assert not re.search("|".join(SYSTEMS), pages + media.decode("latin-1"), re.IGNORECASE)


def test_no_name_is_in_a_long_output_or_can_be_found_by_searching_for_it():
    study = open_study(coding_rows(rounds=2))
    visitor = Visitor(join_path(study)).start()
    for side in visitor.page.select("[data-texts]"):
        found = [
            visitor.request("get", side["data-texts"], {"q": word}).json() for word in ("says", *SYSTEMS)
        ]
        assert [each["texts"] for each in found] == [[0, 2], [], [], []]
    pages, _ = everything_received(study)
    assert "says [hidden]" in pages and not re.search("|".join(SYSTEMS), pages, re.IGNORECASE)


@pytest.mark.real_data
@pytest.mark.parametrize(
    "sample",
    [
        "chat/tau2-bench-4-models",
        "chat/tau-bench-openai",
        "chat/swe-agent-openai",
        "atif/harbor-hello-world",
        "osworld/upstream-2024",
        "osworld/osworld-jp-2025",
    ],
)
def test_no_name_in_a_real_sample_reaches_the_annotator(shared_data, sample):
    study = Study(name="real")
    for system in SYSTEMS[:2]:  # twice, so that every run is in a pair
        if sample == "chat/tau2-bench-4-models" and study.pk:
            break
        options = {} if sample == "chat/tau2-bench-4-models" else {"system": system, "step_limit": 15}
        study = import_paths(study, shared_data / "trajectories" / sample, **options)
    lifecycle.set_status(study, Study.Status.OPEN, judgments_per_pair=1)
    shown = set()
    for pair in study.pairs.all():  # each run once is enough
        if {pair.first_id, pair.second_id} <= shown:
            study.pairs.filter(pk=pair.pk).update(due=None)
        else:
            shown |= {pair.first_id, pair.second_id}
    pages, media = everything_received(study)
    names = r"Zephyrine|Quokkatron|\bgpt-?[345o]|claude|sonnet|\bopus\b|gemini|terminus|openhands"
    assert not re.search(names, pages, re.IGNORECASE)
    assert not re.search(rb"Zephyrine|Quokkatron|gpt-4|claude", media, re.IGNORECASE)


def test_a_scaffolds_json_wrapper_does_not_show():
    said = [json.dumps({"message": "Hello from Zephyrine.\nBye"}), "Hello"]
    rows = [
        {"scenario": "s", "system": name, "steps": [{"message": text}]}
        for name, text in zip(SYSTEMS, said, strict=False)
    ]
    shown = Visitor(join_path(open_study(rows))).start().text(".sides")
    assert "Hello from [hidden]. Bye" in shown and "{" not in shown


def test_markup_in_a_plan_a_prompt_or_a_reason_shows_as_text():
    study = open_study([row | {"prompt": MARKUP, "plan": MARKUP + row["plan"]} for row in plan_rows(1)])
    visitor = Visitor(join_path(study)).start()
    for part in (".situation", "[data-side=a]", "[data-side=b]"):
        assert "<script>alert(1)</script>" in visitor.text(part)
    assert not visitor.page.select("main :is(script, img, a[href])")
    visitor.judge(reason=MARKUP)
    judgment = study.judgments.get()
    for address in (f"pairs/{judgment.claim.pair_id}/", f"annotators/{judgment.annotator.pseudonym}/"):
        page = signed_in(study).get(f"/studies/{study.slug}/{address}").text
        assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page


def test_media_goes_only_to_its_holder_and_to_members_and_supports_ranges(tmp_path):
    study = open_study(run_rows(tmp_path, steps=2), tmp_path)
    holder, other = (Visitor(join_path(study)).start() for _ in range(2))
    address = media_addresses(holder)[0]
    part = holder.request("get", address, Range="bytes=0-3")
    assert (part.status_code, b"".join(part.streaming_content)) == (206, b"\xff\xd8\xff\xe0")
    assert holder.request("get", address, Range="bytes=99999999-").status_code == 416
    assert other.request("get", address).status_code == 404
    assert holder.judge("a").request("get", address).status_code == 200  # that answer can still be changed
    lifecycle.set_status(study, "closed")
    assert holder.request("get", address).status_code == 404

    for_members = f"/studies/{study.slug}/candidates/{study.candidates.first().pk}/media/0/full"
    assert signed_in(study, Role.VIEWER).get(for_members).status_code == 200
    assert signed_in(None, name="outsider@example.org").get(for_members).status_code == 404
