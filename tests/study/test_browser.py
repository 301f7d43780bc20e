"""The paper's study, from consent to report, in headless Chromium."""

import os
import shutil
from collections import Counter

import pytest
from participants import serving
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

from helpers import run_command, skip_or_fail_in_ci
from icf_gym.study import StudyReport
from icf_gym.study.design import ANSWERS


@pytest.fixture
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        skip_or_fail_in_ci("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in (
        "--headless=new",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(argument)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium won't start its sandbox as root
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740}})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.parametrize("data", [["--dataset", "synthetic"], pytest.param([], marks=pytest.mark.realdata)])
def test_ten_rounds_by_keyboard_on_a_phone(data, browser, tmp_path):
    def press(*keys, then):
        webdriver.ActionChains(browser).send_keys(*keys).perform()
        WebDriverWait(browser, 30, 0.05).until(lambda _: browser.title == then)
        WebDriverWait(browser, 30, 0.05).until(
            lambda _: browser.execute_script("return document.readyState") == "complete"
        )

    given, items = Counter(), set()
    with serving(*data, cwd=tmp_path) as (_, url):
        browser.get(url)
        press(Keys.TAB, Keys.ENTER, then="Round 1 of 10")
        for number in range(1, 11):
            items |= {
                radio.get_attribute("name") for radio in browser.find_elements("css selector", "[type=radio]")
            }
            assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
            choices = [(number * place) % 4 for place in range(5)]
            given.update(list(ANSWERS)[choice] for choice in choices)
            keys = [key for choice in choices for key in (Keys.TAB, Keys.SPACE, *[Keys.ARROW_DOWN] * choice)]
            press(
                *keys, Keys.TAB, Keys.ENTER, then=f"Round {number + 1} of 10" if number < 10 else "Thank you"
            )
        assert len(items) == 50
        assert len(browser.find_elements("tag name", "li")) == 5
        loaded = browser.execute_script(
            "return performance.getEntriesByType('resource').map(entry => entry.name)"
        )
        assert loaded == [f"{url}static/style.css"]

    shares = StudyReport.load(tmp_path / "study.sqlite").shares.query("answers > 0")
    pairs = [(given["liked"], given["disliked"]), (given["wanted"], given["unwanted"])]
    expected = [(yes + 1) / (yes + no + 2) for yes, no in pairs]
    assert shares["share"].tolist() == pytest.approx(expected)
    assert f"{expected[0]:.4g}" in run_command("study", "report", cwd=tmp_path).stdout
    assert "50 rows" in run_command("study", "export", cwd=tmp_path).stdout
