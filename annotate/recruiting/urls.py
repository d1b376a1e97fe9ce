from django.urls import include, path

from annotate.recruiting.views import channels, joining, paying
from annotate.recruiting.views.joining import current_page
from annotate.views import judging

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
    path("prolific/settle-bonus/", paying.settle_bonus, name="settle-bonus"),
]


urlpatterns = [
    path("j/<slug:token>/", joining.join, name="join"),
    path("j/<slug:token>/as/<str:pseudonym>/", include(own_patterns)),
    path("j/<slug:token>/pair/<slug:assignment_token>/", include(assignment_patterns)),
    path("j/<slug:token>/pair/<slug:assignment_token>/<int:number>/", include(assignment_patterns)),
    path("studies/<str:slug>/recruiting/", channels.recruiting, name="recruiting"),
    path("studies/<str:slug>/recruiting/<int:channel_id>/", include(channel_patterns)),
]
