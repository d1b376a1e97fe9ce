from django.http import HttpRequest, StreamingHttpResponse

from sidewise_site.archives.study_archive import pack
from studies.access import member_view
from studies.downloads import download, spooled
from studies.models import Member, Role


@member_view(read=Role.OWNER, write=Role.OWNER)
def study_archive(request: HttpRequest, member: Member) -> StreamingHttpResponse:
    return download(f"{member.study.slug}.sidewise.zip", spooled(lambda file: pack(member.study, file)))
