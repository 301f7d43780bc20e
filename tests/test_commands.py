import shlex

import pytest

from data.asking import commands_in
from helpers import mean_of, run_command, write_ratings
from icf_gym import Results

DATA = ["--dataset", "shop.csv", "--min-ratings", "30", "--test-users", "24", "--horizon", "12"]


@pytest.fixture
def run(tmp_path):
    write_ratings(tmp_path / "shop.csv")

    def run(*words, fails=False):
        done = run_command(*words, cwd=tmp_path)
        assert bool(done.returncode) == fails, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.mark.slow
def test_compare_with_settings_and_an_agent_in_the_current_folder(run, tmp_path):
    (tmp_path / "mine.py").write_text("from icf_agents import Pop\nclass Mine(Pop): ...")
    agents = ["pop", "linucb:alpha=0.3,rank=4", "mine:Mine"]
    printed = run(
        "compare", *agents, *DATA, "--slate-size", "2", "--baseline", "pop", "--out", "run.icf", "-j", "2"
    )
    results = Results.load(tmp_path / "run.icf")
    assert (results.agents, results.setup["slate_size"]) == (agents, 2)
    assert f"{mean_of(results, 'pop'):.2f}" in printed and "p_holm" in printed
    run("train", "mine:Mine", "--out", "mine.agent", *DATA)
    [importing] = commands_in(run("compare", "mine.agent", *DATA, fails=True))
    assert importing[-2:] == ["--import", "mine"]
    assert "hits@12" in run(*importing)


@pytest.mark.slow
def test_the_error_for_too_few_eligible_users_gives_a_command_that_works(run):
    suggestion = run("compare", "--dataset", "shop.csv", "--slate-size", "3", fails=True).splitlines()[-1]
    assert "linucb" in run(*shlex.split(suggestion)[1:])


@pytest.mark.slow
def test_what_tune_prints_goes_into_compare_and_train(run):
    tuned = shlex.split(
        run("tune", "linucb:rank=3", "--search", "alpha=0,9", "-j", "1", *DATA).splitlines()[-1]
    )[-1]
    assert tuned in ("linucb:rank=3,alpha=0", "linucb:rank=3,alpha=9")
    run("train", tuned, "--out", "mine.agent", *DATA)
    rows = [line.split()[1:] for line in run("compare", tuned, "mine.agent", *DATA).splitlines()[4:6]]
    assert rows[0] == rows[1]
    assert "among the users it was trained on" in run(
        "compare", "mine.agent", *DATA, "--split-seed", "1", fails=True
    )
    [overwriting] = commands_in(run("train", "pop", "--out", "mine.agent", *DATA, fails=True))
    assert "Saved mine.agent" in run(*overwriting)


@pytest.mark.slow
def test_describing_a_file_and_following_its_errors(run, tmp_path):
    rows = [f"{n};{n % 7};{1 + n % 5}" for n in range(50)]
    (tmp_path / "odd.csv").write_text("\n".join(["buyer;item;stars", *rows, "1;9;99"]))
    naming = commands_in(run("data", "describe", "odd.csv", fails=True))[0]
    assert naming[-2:] == ["--columns", "user=buyer"]
    scaling = commands_in(run(*naming, fails=True))[1]
    assert scaling == [*naming, "--rating-scale", "1,5"]
    printed = " ".join(run(*scaling).split())
    for fact in (
        "semicolons",
        "rating=stars",
        "users 50",
        "scale 1 to 5",
        "hit threshold 4",
        "off the scale: 1",
        "--min-ratings 1",
    ):
        assert fact in printed


def test_listing_the_known_sets(run):
    assert {"ml-100k", "ml-32m", "netflix"} <= {line.split()[0] for line in run("data", "list").splitlines()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compare linubc", "Did you mean 'linucb'"),
        ("compare --horizon ten", "horizon must be a whole number"),
        ("compare --dataset shop.cvs", "Did you mean 'shop.csv'"),
        ("compare --dataset synthetic pop --out shop.csv/run", "shop.csv"),
        ("compare --dataset synthetic --users 0", "Unknown user"),
        ("reproduce coldstart", "Did you mean 'cold-start'"),
        ("data fetch ml-32m", "ICF_GYM_OFFLINE"),
        ("study report", "There is no study"),
        ("study serve pop", "two or more"),
    ],
)
def test_mistakes(words, cause, run):
    assert cause in run(*words.split(), fails=True)
