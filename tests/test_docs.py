"""The manual's examples and the notebooks run."""

import inspect
import re
import shlex
import threading

import nbformat
import pandas as pd
import pytest
from flask import Flask, request
from nbclient import NotebookClient
from typer.testing import CliRunner
from werkzeug.serving import make_server

import icf_gym
from fill_manual import PAGES, filled
from helpers import ROOT, mean_of
from icf_gym import load_ratings
from icf_gym.cli import app

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
assert len(PAGES) > 10 and len(NOTEBOOKS) > 5


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def chat_server(monkeypatch):
    """Answers as OpenAI's API does, on loopback. Gives the requests that it has had."""
    app, asked = Flask(__name__), []

    @app.post("/v1/chat/completions")
    def complete():
        asked.append(request.json)
        return {"choices": [{"index": 0, "message": {"role": "assistant", "content": "[3]"}}]}

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.port}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield asked
    server.shutdown()


@pytest.mark.slow
@pytest.mark.realdata
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch, chat_server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    shop = load_ratings("synthetic")
    for name, table in {
        "shop.csv": shop.to_frame(),
        "products.csv": shop.catalogue.to_frame()[["item", "title"]],
    }.items():
        table.assign(item="sku" + table["item"].astype(str)).to_csv(name, index=False)
    (tmp_path / "orders").mkdir()
    for day, rows in pd.read_csv("shop.csv").groupby(lambda row: row % 2):
        rows.to_csv(f"orders/day{day}.csv", index=False)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)
    if "client" in names:  # the chat model
        assert len(chat_server) == len(names["said"]) == 200 and set(names["said"]["reply"]) == {"[3]"}
    if "app" in names:  # the endpoint
        served = names["app"].test_client().get("/recommendations/17").json
        assert served == [one._asdict() for one in names["recommender"].recommend(user=17, k=10)]
    if page.name == "rl.md":
        assert mean_of(names["results"], "MaskablePPO") > mean_of(names["results"], "pop")


def test_documented_commands_have_only_options_that_exist():
    shell = "".join(example for page in PAGES for example in examples(page, "bash"))
    commands = re.findall(r"^icf-gym (.*)", shell.replace("\\\n", ""), re.MULTILINE)
    assert len(commands) > 20
    for command in commands:
        assert CliRunner().invoke(app, [*shlex.split(command, comments=True), "--help"]).exit_code == 0, (
            command
        )


@pytest.mark.slow
@pytest.mark.realdata
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebooks(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells), "commit it with its outputs"
    if not notebook.metadata.get("needs_a_model"):  # tests download nothing, so its stored outputs stand
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(
        "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_are_current(page):
    text = page.read_text("utf-8")
    assert filled(text) == text, "run python tools/fill_manual.py"


def test_the_api_page_has_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text("utf-8")))
    lists = [ROOT / "icf_gym" / name for name in ("__init__.pyi", "models/__init__.py", "toolkit.py")]
    exports = "".join(path.read_text("utf-8") for path in lists)
    names = set(re.findall(r"^from (?!\. )\S+ import \w+ as (\w+)$", exports, re.MULTILINE))
    assert len(names) > 60 and names - words == set()


@pytest.mark.parametrize("name", icf_gym.__all__)
def test_notebooks_can_show_the_signature_of_every_public_name(name):
    """Python works out annotations only when asked, so a name that isn't imported fails only here."""
    public = getattr(icf_gym, name)
    for _, member in [(name, public), *inspect.getmembers(public)]:
        if inspect.isfunction(member):
            assert isinstance(inspect.signature(member), inspect.Signature)
