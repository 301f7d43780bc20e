"""The survey in headless Chromium and Firefox."""

from collections import Counter

import pytest
from browsers import Tab, chromium, firefox
from participants import serving
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from helpers import run_command
from icf_gym.study import StudyReport
from icf_gym.study.database import Database
from icf_gym.study.design import ANSWERS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as driver:
        yield driver


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with serving("pop", "random", "--dataset", "synthetic", cwd=folder) as (_, url):
        yield url, folder / "study.sqlite"


@pytest.fixture
def tab(browser, site):
    """Someone new, at their first round."""
    browser.get(site[0])
    browser.delete_all_cookies()
    browser.get(site[0])
    tab = Tab(browser)
    tab.press("I agree")
    return tab


@pytest.fixture
def stored(site, tab):
    """Gives this person's answers, as they are in the file."""
    code = tab.driver.find_element("id", "reference").text

    def stored():
        with Database(site[1]) as database:
            people, shown = database.frames()
        return shown.merge(people[people["code"] == code], on="participant")["answer"].dropna().tolist()

    return stored


def test_back_and_reload_after_refused_rounds_keep_the_latest_choices(tab, stored):
    tab.tick("liked", "liked")
    tab.press("Next round")
    tab.tick("disliked")
    tab.press("Next round")
    for move in (tab.driver.back, tab.driver.refresh):
        move()
        tab.wait(lambda: tab.ticked() == ["disliked", "liked"])
    assert tab.driver.title == "Round 1 of 10" and stored() == ["disliked", "liked"]


def test_ticks_outlast_reload_and_back(tab, stored):
    choices = ["liked", "wanted", "unwanted", "disliked"]
    tab.tick(*choices)
    tab.wait(lambda: stored() == choices)
    tab.driver.refresh()
    assert tab.ticked() == choices
    tab.press("What you agreed to")
    assert "Taking part is up to you" in tab.text()
    tab.driver.back()
    tab.wait(lambda: tab.ticked() == choices)


def test_a_second_tab_is_told_that_the_first_answers_stand(tab, stored, site):
    first = tab.driver.current_window_handle
    tab.driver.switch_to.new_window("tab")
    tab.driver.get(site[0])
    tab.tick(*["liked"] * 5)
    tab.press("Next round")
    assert "stand" not in tab.text()
    tab.driver.close()
    tab.driver.switch_to.window(first)
    tab.tick(*["unwanted"] * 5)
    tab.press("Next round")
    assert "Round 1 had been sent already" in tab.text() and "first answers stand" in tab.text()
    assert tab.driver.title == "Round 2 of 10" and stored() == ["liked"] * 5


def test_withdrawing_and_going_back(tab, stored):
    tab.tick(*["liked"] * 5)
    tab.press("Next round")
    tab.press("Withdraw from the study")
    assert stored() == ["liked"] * 5
    tab.press("Withdraw and delete")
    assert "Your answers have been deleted" in tab.text()
    for _ in range(2):
        tab.driver.back()
        tab.wait(lambda: tab.driver.title == "You have withdrawn")
    assert stored() == []


def test_a_refused_round_brings_the_missing_card_into_view(tab):
    tab.tick(*["liked"] * 4)
    tab.press("Next round")
    script = """
        const card = document.activeElement, box = card.getBoundingClientRect();
        return card.matches(".missing") && scrollY > 0 && box.top >= 0 && box.bottom <= innerHeight"""
    tab.wait(lambda: tab.driver.execute_script(script))


def test_a_round_without_scripts(site):
    with chromium(has_scripts=False) as driver:
        driver.get(site[0])
        tab = Tab(driver)
        tab.press("I agree")
        tab.tick("liked")
        driver.refresh()
        assert tab.ticked() == []
        tab.tick(*["wanted"] * 4)
        tab.press("Next round")
        assert tab.ticked() == ["wanted"] * 4
        tab.tick(*["wanted"] * 5)
        tab.press("Next round")
        assert driver.title == "Round 2 of 10"


@pytest.mark.parametrize("data", [["--dataset", "synthetic"], pytest.param([], marks=pytest.mark.realdata)])
def test_ten_rounds_by_keyboard_on_a_phone(data, tmp_path):
    def press(*keys, then):
        Tab(browser).leave(ActionChains(browser).send_keys(*keys).perform)
        assert browser.title == then

    given, items = Counter(), set()
    with chromium() as browser, serving(*data, cwd=tmp_path) as (_, url):
        browser.get(url)
        press(Keys.TAB, Keys.ENTER, then="Round 1 of 10")
        for number in range(1, 11):
            items |= {
                radio.get_attribute("name") for radio in browser.find_elements("css selector", "[type=radio]")
            }
            assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
            choices = [(number * place) % 4 for place in range(5)]
            given.update(ANSWERS[choice] for choice in choices)
            keys = [key for choice in choices for key in (Keys.TAB, Keys.SPACE, *[Keys.ARROW_DOWN] * choice)]
            press(
                *keys, Keys.TAB, Keys.ENTER, then=f"Round {number + 1} of 10" if number < 10 else "Thank you"
            )
        assert len(items) == 50
        assert len(browser.find_elements("tag name", "li")) == 5
        loaded = browser.execute_script(
            "return performance.getEntriesByType('resource').map(entry => entry.name)"
        )
        assert sorted(loaded) == [f"{url}static/study.js", f"{url}static/style.css"]

    shares = StudyReport.load(tmp_path / "study.sqlite").shares.query("answers > 0")
    pairs = [(given["liked"], given["disliked"]), (given["wanted"], given["unwanted"])]
    expected = [(yes + 1) / (yes + no + 2) for yes, no in pairs]
    assert shares["share"].tolist() == pytest.approx(expected)
    assert f"{expected[0]:.4g}" in run_command("study", "report", cwd=tmp_path).stdout
    assert "50 rows" in run_command("study", "export", cwd=tmp_path).stdout
