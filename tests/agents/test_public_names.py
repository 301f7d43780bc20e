"""Our agents use only what anyone's may, and an agent's file imports nothing."""

import ast
import sys

import pytest

import icf_gym
from helpers import RATINGS, ROOT
from icf_gym.packing import pack, unpack

PUBLIC = {"icf_gym", "icf_gym.models", "icf_gym.toolkit"}


def test_our_agents_import_only_public_names():
    manual, imported = (ROOT / "docs/api.md").read_text(), []
    for path in (ROOT / "agents").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("icf_gym") for alias in node.names), path
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("icf_gym"):
                assert node.module in PUBLIC, path
                imported += [alias.name for alias in node.names]
    assert imported
    assert [name for name in imported if f"`{name}`" not in manual and f".{name}\n" not in manual] == []


def test_every_export_is_there():
    assert {"Turn", "Played", "Scorecard", "AgentWrapper"} <= set(icf_gym.__all__)
    for name in icf_gym.__all__:
        assert getattr(icf_gym, name).__name__ == name


@pytest.mark.parametrize("setting", ["named_in_a_file:X", "retraining:agent='named_in_a_file:X'"])
def test_a_files_setting_is_not_imported(setting, tmp_path, monkeypatch):
    (tmp_path / "named_in_a_file.py").write_text("from icf_agents import Greedy as X")
    monkeypatch.syspath_prepend(tmp_path)
    tree, arrays = pack(icf_gym.fit("retraining", RATINGS).agent)
    tree["settings"]["agent"] = setting
    with pytest.raises(icf_gym.InputError, match="asks to import"):
        unpack(tree, arrays)
    assert "named_in_a_file" not in sys.modules
    icf_gym.make_agent("retraining", agent=setting.removeprefix("retraining:agent=").strip("'"))
    del sys.modules["named_in_a_file"]  # the caller may name it


def test_a_files_class_is_not_imported_from_a_package_of_agents(monkeypatch):
    monkeypatch.delitem(sys.modules, "icf_agents.item_posterior", raising=False)
    with pytest.raises(icf_gym.InputError, match="isn't defined"):
        unpack({"class": "X", "defined_in": "icf_agents.item_posterior", "state": {}}, {})
    assert "icf_agents.item_posterior" not in sys.modules
