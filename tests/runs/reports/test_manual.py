import re
import runpy
from pathlib import Path

from tests.support.servers import agreeable, reply_schema

MANUAL = Path(__file__).parents[3] / "docs" / "api.md"


def test_the_manuals_example_runs(live_server, workers, admin, model_server, monkeypatch, tmp_path, capsys):
    model_server.scripts["small"] = lambda body: (
        agreeable(body) if reply_schema(body) else body["messages"][0]["content"]
    )
    environment = {
        "EVALPLATFORM_URL": live_server.url,
        "EVALPLATFORM_KEY": admin.token,
        "MODEL_URL": f"{model_server.url}/v1",
        "MODEL_KEY": "not-a-real-key",
        "MODEL": "small",
        "no_proxy": "*",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    script = tmp_path / "example.py"
    script.write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])

    runpy.run_path(str(script))["api"].close()

    average, first, _, verdict = capsys.readouterr().out.splitlines()
    assert average == "Average 75.0, 2/2 valid"
    assert first == "Can I return shoes after a week? ['The last reply contains “30 days”']"
    assert verdict.startswith("Not enough evidence to rule out a loss of 5 points: -25.0 points over 2 cases")
