"""Django's settings. docs/reference/settings.md describes each environment variable."""

from pathlib import Path
from urllib.parse import quote, urlsplit

import annotate
from sidewise.formats.limits import MAX_STEPS
from sidewise_site import logs
from sidewise_site.environment import Environment

environment = Environment.read()

SIDEWISE_HOME = environment.home()
# Links are this origin and then a path from `reverse`, which starts with SIDEWISE_PATH.
SIDEWISE_URL, SIDEWISE_PATH = environment.public_address()
FORCE_SCRIPT_NAME = SIDEWISE_PATH or None
_https = SIDEWISE_URL.startswith("https://")
SIDEWISE_PROXIES = int(_https) if environment.SIDEWISE_PROXIES is None else environment.SIDEWISE_PROXIES
SIDEWISE_MAX_UPLOAD_MB = environment.SIDEWISE_MAX_UPLOAD_MB
SIDEWISE_JOINS_PER_ADDRESS = environment.SIDEWISE_JOINS_PER_ADDRESS
SIDEWISE_JOB_LEASE_SECONDS = environment.SIDEWISE_JOB_LEASE_SECONDS
SIDEWISE_S3_BUCKET = environment.SIDEWISE_S3_BUCKET
SIDEWISE_S3_ENDPOINT = environment.SIDEWISE_S3_ENDPOINT.rstrip("/")
SIDEWISE_S3_LINK_SECONDS = environment.SIDEWISE_S3_LINK_SECONDS
SIDEWISE_DEMO = False  # `sidewise demo` turns it on
PROLIFIC_API_URL = environment.PROLIFIC_API_URL
SONA_SITES = environment.SONA_SITES
REDIS_URL = environment.redis_url()

# A wheel carries templates/ and static/ inside this package; a checkout has them one level up.
_here = Path(__file__).resolve().parent
_assets = _here if (_here / "templates").is_dir() else _here.parent

SECRET_KEY = environment.secret_key()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if SIDEWISE_URL:
    ALLOWED_HOSTS.append(urlsplit(SIDEWISE_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [SIDEWISE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
if _https:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(SIDEWISE_URL).netloc
if _https and SIDEWISE_PATH:  # HSTS would bind every other site on that host
    SILENCED_SYSTEM_CHECKS = ["security.W004"]
elif _https:
    # Under the year that browsers' preload lists ask for, so nobody can put the domain on one.
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
SESSION_COOKIE_NAME = "sidewise_session"
CSRF_COOKIE_NAME = "sidewise_csrf"
CSRF_FAILURE_VIEW = "sidewise_site.views.refused_form"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "studies",
    "annotate",
    "importing",
    "annotate.recruiting",
    "ratings",
    "ratings.publishing",
    "step_labels",
    "model_judges",
    "sidewise_site",
    "sidewise_site.api",
]

MIDDLEWARE = [
    "sidewise_site.middleware.serve_under_path",
    "sidewise_site.middleware.answer_probes",
    "sidewise_site.middleware.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "sidewise_site.middleware.protect_pages",
    "sidewise_site.body_limits.limit_bodies",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "sidewise_site.middleware.HandleOnce",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
# Not in a cookie, which is lost with the reply that a double click abandons.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
ROOT_URLCONF = "sidewise_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "DIRS": [_assets / "templates", Path(annotate.__file__).with_name("questions")],
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "studies.templatetags.sidewise",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES = {"default": environment.database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTHENTICATION_BACKENDS = [
    "django.contrib.auth.backends.ModelBackend",
    "sidewise_site.demo.guest.GuestBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 24 * 3600

_scheme, EMAIL_HOST, EMAIL_PORT, EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = environment.mail_server()
EMAIL_USE_TLS, EMAIL_USE_SSL = _scheme == "smtp", _scheme == "smtps"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = (
    environment.SIDEWISE_MAIL_FROM or f"sidewise@{urlsplit(SIDEWISE_URL).hostname or 'localhost'}"
)

STATIC_URL = f"{quote(SIDEWISE_PATH, safe='/@')}/static/"
WHITENOISE_STATIC_PREFIX = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = SIDEWISE_HOME / "media"
STORAGES = {
    "media": environment.storage("media"),
    "uploads": environment.storage("uploads", location=SIDEWISE_HOME / "uploads"),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

DATA_UPLOAD_MAX_NUMBER_FIELDS = 3 * MAX_STEPS + 100  # the page of a run has three for each action
DATA_UPLOAD_MAX_NUMBER_FILES = 500
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "sidewise_site.body_limits.WatchedUpload",
]

TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "sidewise_site.api.tokens.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["sidewise_site.api.rendering.LazyJSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "sidewise_site.api.rendering.Pages",
    "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": f"{environment.SIDEWISE_API_REQUESTS_PER_MINUTE}/min"},
    "DEFAULT_SCHEMA_CLASS": "sidewise_site.api.schema.Schema",
    "EXCEPTION_HANDLER": "sidewise_site.api.conventions.handle_error",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Sidewise",
    "VERSION": "1",
    "SERVERS": [{"url": SIDEWISE_PATH}] if SIDEWISE_PATH else [],
    "DESCRIPTION": "Send a token as `Authorization: Bearer TOKEN`. It has your role in each study.",
    "SERVE_INCLUDE_SCHEMA": False,
    "SCHEMA_PATH_PREFIX": r"/api/v1(/studies/\{study\}(?=/\w))?",
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "StudyStatus": "studies.models.Study.Status",
        "ImportStatus": "importing.models.Import.Status",
        "VersionStatus": "ratings.publishing.models.Version.Status",
    },
}

CELERY_BROKER_URL = REDIS_URL or "memory://"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# The scheduler gives up on Redis at once, and tries again at its next tick.
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 5, "socket_timeout": 30}
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False

LOGGING = logs.configuration(
    environment.SIDEWISE_LOG_FORMAT,
    environment.SIDEWISE_LOG_LEVEL.upper(),
)
