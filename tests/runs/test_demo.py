import re
import signal
from itertools import takewhile

import httpx

from tests.support.deployment import Deployment


def test_the_demo_prints_scores_and_a_login_that_shows_them(tmp_path):
    with Deployment(tmp_path, EVALPLATFORM_ALLOWED_PRIVATE_HOSTS="") as deployment:
        assert deployment.command("demo", "--no-serve").returncode == 0
        demo = deployment.start("demo", "--port", "0")
        printed = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))

        careful, sloppy = (
            re.search(rf"{name} \(stand-in\).*?(\d+\.\d).*40/40", printed)[1] for name in ("careful", "sloppy")
        )
        assert 100 > float(careful) > float(sloppy) > 0
        address, username, password = (
            re.search(rf"{label}: +(\S+)", printed)[1] for label in ("Admin", "Username", "Password")
        )
        with httpx.Client(base_url=address, follow_redirects=True) as browser:
            token = browser.get("login/").cookies["csrftoken"]
            browser.post("login/", data={"username": username, "password": password, "csrfmiddlewaretoken": token})
            assert careful in browser.get("runs/run/2/change/").text

        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
        assert "CRITICAL" not in deployment.log.read_text()
