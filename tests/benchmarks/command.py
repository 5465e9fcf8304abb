"""`evalplatform run` as a whole process, beside promptfoo and Inspect AI on the same model server.

A peer is measured when PROMPTFOO or INSPECT names its executable. promptfoo reports usage to its makers, so run this
where only loopback is reachable.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tests.benchmarks import stub
from tests.benchmarks.workloads import AGENTIC, CRITERION, DELAY, LOOKUP, PARALLEL, SINGLE, SYSTEM_PROMPT, TOOL
from tests.support.deployment import MANAGE, Deployment

REPEATS = 5
PEER_REPEATS = 2


def ours(folder, workload, url):
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, workload.cases)))
    (folder / "prompt.txt").write_text(SYSTEM_PROMPT)
    command = [sys.executable, MANAGE, "run", "cases.jsonl", "--system-prompt", "prompt.txt", "--base-url", url]
    command += ["--model", "openai/agent", "--judge", "openai/judge", "--parallel", str(PARALLEL)]
    if workload.user_turns > 1:
        tools = [TOOL | {"implementation": LOOKUP["config"]}]
        config = {"tools": tools, "agenticInferenceConfig": {"maxUserTurns": workload.user_turns}}
        (folder / "config.json").write_text(json.dumps(config))
        command += ["--config", "config.json", "--user-model", "openai/user"]
    return command


def promptfoo(folder, workload, url):
    def provider(model):
        return {"id": f"openai:chat:{model}", "config": {"apiBaseUrl": url, "apiKey": "none"}}

    chat = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": "{{question}}"}]
    graded = [{"type": "llm-rubric", "value": CRITERION, "provider": provider("judge-promptfoo")}]
    tests = [{"vars": {"question": task}} for task in workload.tasks]
    config = {"prompts": [json.dumps(chat)], "providers": [provider("agent")], "defaultTest": {"assert": graded}}
    (folder / "promptfoo.json").write_text(json.dumps(config | {"tests": tests}))
    return [os.environ["PROMPTFOO"], "eval", "-c", "promptfoo.json", "-j", str(PARALLEL), "--no-cache", "--no-table"]


def inspect_ai(folder, workload, url):
    described = {"tasks": workload.tasks, "turns": workload.user_turns, "system": SYSTEM_PROMPT, "target": CRITERION}
    (folder / "workload.json").write_text(json.dumps(described))
    (folder / "parcels.py").write_text(Path(__file__).with_name("inspect_task.py").read_text())
    command = [os.environ["INSPECT"], "eval", "parcels.py", "--model", "openai-api/stub/agent", "--display", "none"]
    return [*command, "--max-connections", str(PARALLEL), "--max-samples", str(PARALLEL)]


def timed(command, folder, environment):
    """Seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def measure(system, workload, url, folder):
    environment = Deployment(folder).environment | {
        "STUB_BASE_URL": url,
        "STUB_API_KEY": "none",
        "PROMPTFOO_CONFIG_DIR": str(folder / "promptfoo"),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
    }
    runs = []
    for _ in range(REPEATS if system is ours else PEER_REPEATS):
        runs.append(timed(system(folder, workload, url), folder, environment))
        assert httpx.get(url.removesuffix("/v1") + "/stats").json()["calls"] == workload.calls
    times = [seconds for seconds, _ in runs]
    # A peer is given its best time, and we our median.
    seconds = statistics.median(times) if system is ours else min(times)
    print(
        f"{workload.name}, {system.__name__}: {seconds:.2f} s (first {times[0]:.2f}), {max(m for _, m in runs):.0f} MB"
    )
    return seconds


def main():
    peers = [(promptfoo, "PROMPTFOO", [SINGLE]), (inspect_ai, "INSPECT", [SINGLE, AGENTIC])]
    with stub.running(DELAY) as url:
        for workload in (SINGLE, AGENTIC):
            with tempfile.TemporaryDirectory() as folder:
                own = measure(ours, workload, url, Path(folder))
                for peer, variable, workloads in peers:
                    if variable in os.environ and workload in workloads:
                        print(f"  {measure(peer, workload, url, Path(folder)) / own:.1f}× our time")
