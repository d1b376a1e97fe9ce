from django.urls import URLPattern, URLResolver, include, path

from annotate.recruiting.views import channels, joining, paying, team
from annotate.recruiting.views.joining import current_page
from annotate.views import judging

_PAGE = "j/<slug:token>/pair/<slug:assignment_token>/<int:number>/"

own_patterns = [
    path("", joining.own_page, name="own-page"),
    path("quiz", joining.answer_quiz, name="answer-quiz"),
    path("finish", joining.finish, name="finish"),
]

assignment_patterns = [
    path("", judging.judge, {"next_page": current_page}, name="judge"),
    path("skip", judging.skip, {"next_page": current_page}, name="skip"),
    path("renew", judging.renew, name="renew"),
    path("media/<slug:side>/<int:index>/<slug:variant>", judging.media, name="assignment-media"),
    path("media/<slug:side>/text/<slug:edition>/", judging.text, name="assignment-search"),
    path("media/<slug:side>/text/<slug:edition>/<int:index>", judging.text, name="assignment-text"),
]

channel_patterns = [
    path("", channels.one_channel, name="channel"),
    path("invite/", channels.invite, name="invite-annotators"),
    path("paid/", paying.note_paid, name="note-paid"),
    path("prolific/draft/", paying.draft, name="prolific-draft"),
    path("prolific/transition/", paying.transition, name="prolific-transition"),
    path("prolific/review/", paying.review, name="prolific-review"),
    path("prolific/settle-bonus/", paying.settle_payment, name="settle-bonus"),
    path("prolific/export/", paying.check_export, name="prolific-export"),
]

study_patterns: list[URLPattern | URLResolver] = [
    path("status/", channels.status, name="status"),
    path("recruiting/", channels.recruiting, name="recruiting"),
    path("recruiting/<int:channel_id>/", include(channel_patterns)),
    path("annotators/<slug:pseudonym>/revoke/", channels.revoke_link, name="revoke-link"),
    path("judge/", team.judge, name="judge-as-member"),
    path("members/", team.members, name="members"),
    path("members/remind/", team.remind, name="remind"),
    path("members/<int:member_id>/", team.change_member, name="change-member"),
    path("invitations/<int:invitation_id>/revoke/", team.revoke_invitation, name="revoke-invitation"),
]

urlpatterns = [
    path("j/<slug:token>/", joining.join, name="join"),
    path("j/<slug:token>/as/<str:pseudonym>/", include(own_patterns)),
    path("j/<slug:token>/pair/<slug:assignment_token>/", include(assignment_patterns)),
    path(_PAGE, include(assignment_patterns)),
    path(f"{_PAGE}change/", judging.revise, {"next_page": current_page}, name="revise"),
    path(f"{_PAGE}change/<int:version>/", judging.revise, {"next_page": current_page}, name="revise"),
    path("studies/<str:slug>/", include(study_patterns)),
]
