"""Publishing and exporting, for a study's members, and the public pages."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseRedirect,
    StreamingHttpResponse,
)
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.http import require_POST, require_safe

from ratings.publishing import exports, runs, versions
from ratings.publishing.models import Publication, Version
from ratings.publishing.site import Site
from sidewise.errors import InputError
from studies.access import member_view, study_page
from studies.addresses import site_address
from studies.forms import MAX_TEXT
from studies.kinds import kind_of
from studies.models import Member, Role
from studies.responses import content_type_of, download, media_response, spooled

Status = Version.Status
# A figure's SVG has inline styles. Unlike the site's own policy, this lets a board be put in a frame.
_PUBLIC_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; base-uri 'none'"
)


class VersionForm(forms.ModelForm):
    description = forms.CharField(
        required=False, max_length=MAX_TEXT, widget=forms.Textarea({"rows": 3}), help_text="Markdown."
    )
    address = forms.CharField(
        required=False,
        max_length=60,
        help_text="For /p/ADDRESS/, as in agent-arena. Left empty, it is random. A published one stays.",
    )
    field_order = ("title", "authors", "description", "address")

    class Meta:
        model = Version
        fields = ["title", "authors", "description", "with_prompts", "with_reasons", "with_runs"]
        labels = {
            "with_prompts": "Publish the scenarios’ names and prompts",
            "with_reasons": "Publish annotators’ written reasons",
            "with_runs": "Publish the runs or plans themselves",
        }
        help_texts = {
            "authors": "Names between semicolons, for the citation.",
            "with_prompts": "Otherwise scenarios are only numbered.",
            "with_reasons": "Read them first: people sometimes write personal details.",
            "with_runs": "Every one that was judged, with its prompt, outputs, screens and video.",
        }


@member_view(write=Role.OWNER)
def publishing(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    listed = list(versions.versions_of(study).order_by("-pk"))
    initial = (
        {name: getattr(listed[0], name) for name in VersionForm.Meta.fields}
        | {"address": listed[0].publication.name}
        if listed
        else {"title": study.name}
    )
    form = VersionForm(request.POST or None, initial=initial)
    kind_of(study).adapt(form)
    if form.is_valid():
        try:
            versions.start(study, **form.cleaned_data)
            return redirect("publishing", study.slug)
        except InputError as error:
            form.add_error("address", str(error))
    draft = next((each for each in listed if not each.number), None)
    numbered = [each for each in listed if each.number]
    return study_page(
        request,
        member,
        "publishing/publishing.html",
        form=form,
        draft=draft,
        is_outdated=draft and versions.has_lost_annotators(study, draft),
        job=study.jobs.filter(kind=versions.JOB).order_by("pk").last(),
        versions=numbered,
        address=numbered
        and site_address(request) + reverse("published", args=[numbered[0].publication.public_name]),
        unblinding=versions.UNBLINDING if study.is_collecting else "",
        withdrawals=versions.withdrawn_since_publishing(study),
        has_data=kind_of(study).data(study).exists(),
        formats=exports.formats_of(study),
    )


@require_POST
@member_view(write=Role.OWNER)
def decide(request: HttpRequest, member: Member, version_id: int) -> HttpResponse:
    version = get_object_or_404(versions.versions_of(member.study), pk=version_id)
    try:
        if "withdraw" in request.POST:
            versions.withdraw(version, member.name)
        else:
            versions.publish(version, member.name, accept_unblinding="accept_unblinding" in request.POST)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("publishing", member.study.slug)


def _built(request: HttpRequest, member: Member, version_id: int) -> Site:
    built = Version.objects.filter(publication__study=member.study).exclude(
        status__in=[Status.BUILDING, Status.FAILED]
    )
    return Site(get_object_or_404(built.defer("data"), pk=version_id), site_address(request))


@member_view()
def preview(request: HttpRequest, member: Member, version_id: int, name: str) -> HttpResponseBase:
    return _file(request, _built(request, member, version_id), name)


@member_view()
def static_site(request: HttpRequest, member: Member, version_id: int) -> StreamingHttpResponse:
    return download(f"{member.study.slug}-site.zip", spooled(_built(request, member, version_id).write_zip))


@member_view()
def export(request: HttpRequest, member: Member) -> StreamingHttpResponse:
    study, name = member.study, request.GET.get("format", "csv")
    if name not in exports.formats_of(study):
        raise Http404
    return download(f"{study.slug}-{exports.formats_of(study)[name].file_name}", exports.export(study, name))


def _publication_at(address: str) -> Publication:
    return get_object_or_404(Publication, Q(address=address) | Q(name=address))


@require_safe
def latest(request: HttpRequest, address: str, name: str = "") -> HttpResponse:
    numbered = _publication_at(address).versions.exclude(number=None).defer("data", "findings")
    version = numbered.filter(status=Status.PUBLISHED).order_by("number").last() or numbered.first()
    if version is None:
        raise Http404
    return HttpResponseRedirect(version.path + name, headers={"Access-Control-Allow-Origin": "*"})


@require_safe
@xframe_options_exempt
def published(request: HttpRequest, address: str, number: int, name: str = "index.html") -> HttpResponseBase:
    version = get_object_or_404(_publication_at(address).versions.defer("data"), number=number)
    if version.status == Status.WITHDRAWN:
        return render(request, "publishing/withdrawn.html", {"number": number}, status=410)
    response = _file(request, Site(version, site_address(request)), name)
    if not isinstance(response, HttpResponseRedirect):  # a link into a bucket has a lifetime of its own
        response["Cache-Control"] = "public, max-age=60"  # short, so that a withdrawal takes effect
    response["Access-Control-Allow-Origin"] = "*"
    return response


def _file(request: HttpRequest, site: Site, name: str) -> HttpResponseBase:
    if media := runs.media_file(site.version, name):
        return media_response(request, *media)
    if site.run_pages and site.run_pages.has(name):
        return HttpResponse(site.read(name))  # under the site's own policy, which the viewer is made for
    if name not in site.fixed_names:
        raise Http404
    return (StreamingHttpResponse if site.is_streamed(name) else HttpResponse)(
        site.pieces(name),
        content_type=content_type_of(name),
        headers={"Content-Security-Policy": _PUBLIC_POLICY},
    )
