"""One person after another in the same browser, and slips of the finger."""

import time

import pytest
from browsers import Tab, chromium, firefox
from participants import Person, answers, form_of, joined, serving
from selenium.webdriver import ActionChains

from icf_gym.study import Recruiting
from icf_gym.study.database import Database
from icf_gym.study.web import create_app

pytestmark = pytest.mark.slow

SMALL = ("pop", "random", "--dataset", "synthetic", "--rounds", 2)


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as driver:
        yield driver


@pytest.fixture(scope="module", params=[(), ("--id-parameter", "ID")], ids=["cookies", "ids"])
def lab(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with serving(*SMALL, "--shared-computer", *request.param, cwd=folder) as (_, url):
        yield url, folder / "study.sqlite", bool(request.param)


def begin(browser, lab, name):
    browser.get(lab[0])
    browser.delete_all_cookies()
    browser.get(lab[0])
    tab = Tab(browser)
    if lab[2]:
        browser.find_element("name", "ID").send_keys(f"{name}-{browser.name}")
        tab.press("Continue")
    tab.press("I agree")
    return tab, browser.find_element("id", "reference").text


def finish(tab):
    for button in ("Next round", "Finish"):
        tab.tick(*["liked"] * 5)
        tab.press(button)


def is_a_fresh_start(tab):
    return tab.driver.title in ("What would you choose?", "Your participant id") and "-" not in tab.text()


def n_answers(lab, code):
    with Database(lab[1]) as database:
        people, shown = database.frames()
    return shown.merge(people[people["code"] == code], on="participant")["answer"].count()


def test_after_handing_over_nothing_of_theirs_is_behind_back_or_in_another_tab(browser, lab):
    browser.switch_to.new_window("tab")  # or Back would reach earlier tests' servers, which are gone
    tab, code = begin(browser, lab, "ann")
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    second = browser.current_window_handle
    browser.get(lab[0] + "withdraw")
    assert code in tab.text()
    browser.switch_to.window(first)
    finish(tab)
    assert code in tab.text()
    tab.press("Start the next person")
    for move in (browser.back, browser.back, browser.back, browser.forward):
        move()
        tab.wait(lambda: not browser.current_url.startswith(lab[0]) or is_a_fresh_start(tab))
        assert code not in browser.page_source and "ann" not in browser.current_url
    if lab[2]:
        browser.get(f"{lab[0]}withdraw?ID=ann-{browser.name}")
        assert browser.title == "Carry on from earlier" and code not in browser.page_source
    browser.switch_to.window(second)
    tab.wait(lambda: code not in browser.page_source and "Withdraw" not in tab.text())
    browser.close()
    browser.switch_to.window(first)
    assert n_answers(lab, code) == 10


def test_after_the_last_page_is_closed_the_next_person_starts_afresh(browser, lab):
    tab, code = begin(browser, lab, "bo")
    finish(tab)
    top = browser.execute_script("return document.getElementById('reference').getBoundingClientRect().bottom")
    assert top < 400
    assert browser.find_element("css selector", ".button:not(.other)").text == "Start the next person"
    browser.get("about:blank")
    browser.get(lab[0])
    assert is_a_fresh_start(tab) and n_answers(lab, code) == 10


def test_the_back_forward_cache_is_on(browser, lab):
    browser.get(lab[0] + "static/style.css")
    browser.execute_script("window.isKept = true")
    browser.get(lab[0] + "static/study.js")
    browser.back()
    assert browser.execute_script("return window.isKept")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serving(*SMALL, cwd=tmp_path_factory.mktemp("site")) as (_, url):
        yield url, None, False


def test_the_second_tap_of_a_double_tap_ticks_nothing_on_the_next_page(browser, site):
    tab, _ = begin(browser, site, "")
    tab.tick(*["liked"] * 5)
    # A busy machine may take longer over the page than a finger would, so the clock stands still.
    browser.execute_script("window.Date.now = () => 0")
    button = browser.find_element("tag name", "button")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
    box = browser.execute_script("return arguments[0].getBoundingClientRect().toJSON()", button)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    tab.leave(ActionChains(browser).click(button).perform)
    browser.execute_script(
        """document.querySelectorAll("label")[10].style = `position: fixed; left: ${arguments[0] - 20}px;
            top: ${arguments[1] - 20}px`;
        window.Date.now = () => 250""",
        x,
        y,
    )
    ActionChains(browser).click().perform()
    assert browser.title == "Round 2 of 2" and tab.ticked() == []
    browser.execute_script("window.Date.now = () => 2000")
    time.sleep(0.5)  # or the browser itself takes the next for a double click
    ActionChains(browser).click().perform()
    assert len(tab.ticked()) == 1


def test_a_lost_connection_is_told_on_the_page_and_loses_no_choice(site):
    with chromium() as browser:
        tab, _ = begin(browser, site, "")
        browser.set_network_conditions(offline=True, latency=0, throughput=-1)
        tab.tick(*["wanted"] * 5)
        browser.find_element("tag name", "button").click()
        tab.wait(lambda: "There is no connection" in tab.text())
        browser.set_network_conditions(offline=False, latency=0, throughput=-1)
        tab.wait(lambda: browser.refresh() or tab.ticked() == ["wanted"] * 5)
        browser.set_network_conditions(offline=False, latency=1500, throughput=-1)
        browser.execute_script("document.querySelector('button').click()")
        assert "Please wait" in tab.text()


LAB = Recruiting("ID", shared_computer=True)


def test_an_id_alone_opens_nothing_but_its_reference_code_does(open_study):
    study = open_study(recruiting=LAB)
    browser = create_app(study).test_client()
    Person(browser, "/?ID=ann").join()
    ann = Person(browser)
    ann.post(ann.filled())
    code, left_open = study.participant("id ann").code, ann.filled("wanted")
    Person(browser, "/?ID=bo").join()
    assert ann.post(left_open).status_code == 403
    stranger = Person(browser, "/?ID=ann")
    hidden = form_of(stranger.page())[0]
    assert code not in stranger.page() + stranger.submit(hidden | {"consent": "yes"})
    assert stranger.post(hidden | {"withdraw": "yes"}).status_code == 403
    assert "Round 1" in ann.page()  # still Bo's
    assert "Nobody has that" in Person(create_app(study).test_client()).page("resume?_unknown=1")
    assert code not in ann.submit(hidden | {"code": "0000-0000-0000"})
    assert "Round 2" in ann.submit(hidden | {"code": code.lower().replace("-", " ")})
    assert answers(study).count("liked") == 2


def test_the_way_to_resume_is_offered_everywhere_but_on_its_own_page(open_study):
    study = open_study(recruiting=LAB)
    joined(study, "/?ID=ann")
    person = Person(create_app(study).test_client())
    for link in ("", "?ID=bo"):
        assert 'href="./resume"' in person.page(link)
    for link in ("resume", "?ID=ann"):
        assert 'name="code"' in person.page(link) and 'href="./resume"' not in person.page(link)


@pytest.mark.parametrize("hands_over", [False, True])
def test_the_last_page_can_withdraw_until_the_next_person_comes(open_study, hands_over):
    study = open_study(recruiting=Recruiting(shared_computer=True))
    person = joined(study)
    for _ in range(3):
        last = person.submit(person.filled())
    if hands_over:
        assert "I agree" in person.page()
        assert person.post(form_of(last)[0]).status_code == 403 and len(answers(study)) == 6
    else:
        page = person.submit(form_of(last)[0])
        assert "have been deleted" in page and "Start the next person" in page and answers(study) == []


def test_declining_keeps_no_cookie_and_hands_over(open_study):
    study = open_study(recruiting=LAB)
    browser, name = create_app(study).test_client(), study.database.settings["cookie"]
    person = Person(browser, "/?ID=ann")
    person.page()
    assert browser.get_cookie(name).max_age is None
    assert '<a class="button" href="./">Start the next person' in person.follow("I don&#39;t want")
    assert browser.get_cookie(name) is None
