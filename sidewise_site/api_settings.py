"""Settings of the REST API."""

from typing import Any

from sidewise_site import environment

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
    "DEFAULT_THROTTLE_RATES": {
        "user": f"{environment.positive_number('SIDEWISE_API_REQUESTS_PER_MINUTE', 600)}/min"
    },
    "DEFAULT_SCHEMA_CLASS": "sidewise_site.api.schema.Schema",
    "EXCEPTION_HANDLER": "sidewise_site.api.conventions.handle_error",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "Sidewise",
    "VERSION": "1",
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
