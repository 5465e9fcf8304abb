import multiprocessing
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.csp import CSP

from evalplatform import limits
from evalplatform.datadir import stored_secret_key

env = environ.Env()

PACKAGE_DIR = Path(__file__).resolve().parent
DATA_DIR = Path(env.str("EVALPLATFORM_DATA_DIR", "~/.local/share/evalplatform")).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

SECRET_KEY = env.str("EVALPLATFORM_SECRET_KEY", "") or stored_secret_key(DATA_DIR)
ALLOWED_HOSTS = env.list("EVALPLATFORM_ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])
ALLOWED_PRIVATE_HOSTS = env.list("EVALPLATFORM_ALLOWED_PRIVATE_HOSTS", default=[])

PROXY_OPTIONS: dict[str, Any] = {}  # for waitress, which otherwise drops X-Forwarded-* headers
if PUBLIC_URL := env.str("EVALPLATFORM_URL", "").rstrip("/").lower():
    public = urlsplit(PUBLIC_URL)
    if public.scheme not in ("http", "https") or not public.hostname or public.path:
        raise ImproperlyConfigured("EVALPLATFORM_URL must look like https://evals.example.com, without a path.")
    ALLOWED_HOSTS.append(f"[{public.hostname}]" if ":" in public.hostname else public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    PROXY_OPTIONS = {
        "url_scheme": public.scheme,
        "trusted_proxy": env.str("EVALPLATFORM_TRUSTED_PROXY", "127.0.0.1"),
        "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-proto"},
    }
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # Asking browsers to preload a domain is its owner's decision, and takes months to undo.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
MODEL_TIMEOUT_SECONDS = env.float("EVALPLATFORM_MODEL_TIMEOUT_SECONDS", 600)

INSTALLED_APPS = [
    "evalplatform",
    "evalplatform.teams",
    "evalplatform.llm",
    "evalplatform.agents",
    "evalplatform.operations",
    "tools",
    "judging",
    "cases",
    "runs",
    "unfold.apps.BasicAppConfig",
    # No autodiscovery: only our own site is routed, so Django-Q's pages, which can run any code, never are.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
# Modules that register admin pages and API routes when the URLs load.
INTERFACE_MODULES = [
    "evalplatform.teams.admin",
    "evalplatform.teams.api",
    "evalplatform.llm.admin",
    "evalplatform.llm.api",
    "evalplatform.agents.admin",
    "evalplatform.agents.api",
    "evalplatform.operations.admin",
    "evalplatform.operations.api",
    "tools.admin",
    "tools.api",
    "judging.admin",
    "judging.api",
    "cases.admin",
    "cases.api",
    "cases.design.admin",
    "cases.design.api",
    "runs.admin",
    "runs.api",
    "runs.review.admin",
    "runs.review.api",
    "runs.workspace",
    "runs.chat.admin",
    "runs.chat.api",
    "runs.evolution.admin",
    "runs.evolution.api",
]

SECURE_CSP = {
    "default-src": [CSP.SELF],
    "script-src": [CSP.SELF, CSP.UNSAFE_EVAL],  # Unfold's Alpine.js compiles its attributes
    "style-src": [CSP.SELF, CSP.UNSAFE_INLINE],
    "img-src": [CSP.SELF, "data:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "evalplatform.middleware.RefuseUnusableRequests",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "evalplatform.urls"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.UPLOAD_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
CSRF_FAILURE_VIEW = "evalplatform.errorpages.stale_form"

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
# The pair is locked, so a stranger cannot lock a member out, nor one member an office that shares an address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_CALLABLE = "evalplatform.errorpages.locked_out"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A checkout keeps its templates here; the wheel carries them inside this package.
        "DIRS": [PACKAGE_DIR.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DATA_DIR / "db.sqlite3")}
if env.str("DATABASE_URL", ""):
    database = env.db_url("DATABASE_URL")
if database["ENGINE"].endswith("sqlite3"):
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
else:
    # No connection pool: forked workers would share its connections.
    database["OPTIONS"] = {"connect_timeout": 5, **database.get("OPTIONS", {})}
DATABASES = {"default": {**database, "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

USE_I18N = False
FORMAT_MODULE_PATH = "evalplatform.formats"
TIME_ZONE = env.str("EVALPLATFORM_TIME_ZONE", "UTC")

# Each lane is one long Django-Q task in a process of its own, so short operations never wait behind a run.
WORKER_LANES = {
    "runs": "runs.engine.lane.RunLane",
    "operations": "evalplatform.operations.performing.OperationLane",
    "reports": "runs.reports.lane.ReportLane",
}
LEASE_SECONDS = env.float("EVALPLATFORM_LEASE_SECONDS", 15)
SHUTDOWN_GRACE_SECONDS = 5
# Django-Q forks, but makes its locks in the default context, whose named semaphores outlive a killed cluster.
multiprocessing.set_start_method("fork", force=True)
Q_CLUSTER = {
    "orm": "default",
    "workers": len(WORKER_LANES),
    # Tasks are never redelivered: leases recover the work of one that died.
    "timeout": 10**8,
    "retry": 10**8 + 60,
    "max_attempts": 1,
    "ack_failures": True,
    "queue_limit": 1,
    "bulk": 1,
    "poll": 0.2,
    "recycle": 0,
    "save_limit": -1,
    "guard_cycle": 0.5,
    "scheduler": False,
    "log_level": "WARNING",
}

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_SCHEMA_CLASS": "evalplatform.api.schema.ResourceSchema",
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "evalplatform",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/v1/projects/\{project\}",
    "POSTPROCESSING_HOOKS": [],
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

UNFOLD = {
    "SITE_TITLE": "evalplatform",
    "SITE_HEADER": "evalplatform",
    "SITE_SYMBOL": "fact_check",
    "SITE_FAVICONS": [{"rel": "icon", "href": f"{STATIC_URL}evalplatform/icon.svg"}],
    "SITE_URL": None,
    "SITE_SUBHEADER": "evalplatform.admin.navigation.project_name",
    "SITE_DROPDOWN": "evalplatform.admin.navigation.project_links",
    "DASHBOARD_CALLBACK": "runs.workspace.home.home_context",
    "SHOW_HISTORY": False,
    "SHOW_VIEW_ON_SITE": False,
    "STYLES": [f"{STATIC_URL}evalplatform/admin.css", f"{STATIC_URL}llm/llm.css"],
    "SCRIPTS": [f"{STATIC_URL}evalplatform/admin.js"],
    "SIDEBAR": {"navigation": "evalplatform.admin.navigation.sidebar"},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
