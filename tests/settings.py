"""The product's settings in a scratch folder. EVALPLATFORM_TEST_DATABASE_URL runs the suite on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

scratch = tempfile.mkdtemp(prefix="evalplatform-tests-")
atexit.register(shutil.rmtree, scratch, ignore_errors=True)
os.environ["EVALPLATFORM_DATA_DIR"] = scratch
os.environ["DATABASE_URL"] = os.environ.get("EVALPLATFORM_TEST_DATABASE_URL", "")
os.environ["EVALPLATFORM_ALLOWED_PRIVATE_HOSTS"] = "127.0.0.1"

from evalplatform.settings import *  # noqa: E402, F403
from evalplatform.settings import DATABASES  # noqa: E402

if not os.environ["DATABASE_URL"]:
    # A file, because workers reach the database from threads of their own.
    DATABASES["default"]["TEST"] = {"NAME": f"{scratch}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
