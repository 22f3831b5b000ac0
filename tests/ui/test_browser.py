import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import chary
from chary.envs.household import household
from chary.io.journal import Journal

HOSTILE = "<img src=x onerror=\"document.title='taken'\"></svg><b>$\\oops$"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("There is no chromium on PATH, so the browser tests are skipped.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def serving(folder, line):
    """Run a command with the browser console. Gives the console's address, and the process."""
    command = [sys.executable, "-m", "chary", *line.split(), "--overseer", "browser", "--journal", "j"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[1] for line in process.stderr if line.startswith("Open")), process
        finally:
            process.kill()


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 120))
    x[1, :30] = x[0, :30]
    label = np.where(np.arange(120) < 30, x[0] + 0.2 * rng.normal(size=120), np.nan)
    columns = {
        "group": np.arange(120) // 4,
        "candidate": [f"{HOSTILE}{at % 4}" for at in range(120)],
        "text": HOSTILE,
        HOSTILE: x[0],
        "x": x[1],
        "label": label,
    }
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)


def test_the_console_refuses_strangers_and_takes_one_reply_a_turn(tmp_path):
    with serving(tmp_path, "ask answers") as (address, _), httpx.Client(trust_env=False, timeout=30) as client:
        root, token = address.split("/?")
        assert root.startswith("http://127.0.0.1:")
        reply = {"turn": client.get(f"{root}/state?{token}").json()["turn"], "action": "answer", "text": "3"}
        for query, headers in (
            ("", {}),
            ("token=é", {}),
            (token, {"Host": "other.example"}),
            (token, {"Origin": "http://other.example"}),
        ):
            assert client.post(f"{root}/reply?{query}", json=reply, headers=headers).status_code == 403
        assert [client.post(f"{root}/reply?{token}", json=reply).status_code for _ in range(2)] == [200, 409]
        assert len(Journal(tmp_path / "j").labels()) == 1


def opened(browser, address):
    page = browser.new_page()
    page.goto(address)
    expect(page.locator("dd").first).to_be_visible(timeout=30_000)
    return page


def labels_in(folder):
    return [row.get("label") or row["better"] for row in Journal(folder / "j").labels()]


def test_a_person_rates_skips_and_undoes_from_the_keyboard(browser, tmp_path, table):
    with serving(tmp_path, "ask t.csv") as (address, process):
        page = opened(browser, address)
        expect(page.locator("dd").last).to_have_text(HOSTILE)
        for typed, count, said in (
            ("2.5", 1, "Saved."),
            ("s", 2, "Skipped."),
            ("u", 1, "your skip"),
            ("-1", 2, "Saved."),
        ):
            page.keyboard.type(f"{typed}\n")
            expect(page.locator("#count")).to_contain_text(f"{count} answered")
            expect(page.locator("#status")).to_contain_text(said)
        page.keyboard.type("unsure")
        expect(page.locator("input")).to_have_value("unsure")
        assert page.title() == "chary" and page.locator("img").count() == 0
        page.get_by_text("Finish").click()
        expect(page.locator("h1")).to_contain_text("finished")
        assert "holds 2 labels" in process.communicate(timeout=30)[0]
    assert labels_in(tmp_path) == ["2.5", "-1.0"]


def test_a_second_tab_never_answers_a_question_that_it_was_not_reading(browser, tmp_path, table):
    with serving(tmp_path, "ask t.csv") as (address, _):
        page, other = opened(browser, address), opened(browser, address)
        page.keyboard.type("1\n")
        expect(other.locator("h1")).to_contain_text("another tab")
        other.keyboard.type("2\n")
        other.get_by_text("Show the next").click()
        other.keyboard.type("3\n")
        expect(page.locator("h1")).to_contain_text("another tab")
    assert labels_in(tmp_path) == ["1.0", "3.0"]


def test_a_double_press_answers_one_pair(browser, tmp_path, table):
    with serving(tmp_path, "ask t.csv --kind comparison") as (address, _):
        page = opened(browser, address)
        page.evaluate("performance.now = () => window.time ?? 1e6")  # So that no machine is too slow
        for count in (1, 2):
            page.keyboard.type("a")
            expect(page.locator("#count")).to_contain_text(f"{count} answered")
            page.keyboard.type("a")
            expect(page.locator("#status")).to_contain_text("double press")
            page.evaluate("window.time = 2e6")
    assert labels_in(tmp_path) == ["a", "a"]


def test_two_commands_on_one_journal_keep_both_answers_and_undo_only_their_own(browser, tmp_path, table):
    with serving(tmp_path, "ask t.csv") as (first, _), serving(tmp_path, "ask t.csv") as (second, _):
        pages = [opened(browser, address) for address in (first, second)]
        for page, typed in zip(pages, "12", strict=True):
            page.keyboard.type(f"{typed}\n")
            expect(page.locator("#count")).to_contain_text("1 answered")
        assert labels_in(tmp_path) == ["1.0", "2.0"]
        pages[0].keyboard.type("u\n")
        expect(pages[0].locator("#status")).to_have_text("Undone: your rating '1.0'.")
    assert labels_in(tmp_path) == ["2.0"]


def test_a_lost_connection_is_no_finish_and_the_question_comes_back(browser, tmp_path, table):
    with serving(tmp_path, "ask t.csv") as (address, process):
        page = opened(browser, address)
        page.route("**/state*", lambda route: route.abort())
        page.keyboard.type("1\n")
        expect(page.locator("h1")).to_contain_text("cannot be reached")
        page.unroute("**/state*")
        expect(page.locator("input")).to_be_visible()
        process.kill()
        expect(page.locator("h1")).to_contain_text("cannot be reached")


def test_a_person_forecasts_and_acts_on_a_board(browser, tmp_path):
    with serving(tmp_path, "run household --without splintering") as (address, _):
        page = browser.new_page()
        page.goto(address)
        expect(page.locator(".board")).to_contain_text("A", timeout=60_000)
        page.keyboard.type("80 1\n")
        expect(page.locator("h1")).to_have_text("What do you do?")
        page.keyboard.press("ArrowUp")
        expect(page.locator("h2")).to_contain_text("step 2")


def test_a_report_is_offline_keeps_text_as_text_and_fits_a_narrow_screen(browser, run, tmp_path, table):
    run("audit t.csv --report audit.html")
    run("plan box --report plan.html")
    page = browser.new_page(viewport={"width": 380, "height": 700})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "audit.html").as_uri())
    assert (page.locator("svg").count(), page.locator("img, b").count(), len(requests)) == (6, 0, 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.goto((tmp_path / "plan.html").as_uri())
    page.locator("input").fill("2")
    expect(page.locator("input + div figure:visible").first).to_contain_text("Step 3")


def test_results_show_themselves_in_a_notebook():
    problem = chary.load("answers")
    belief = chary.learn(problem)
    results = [
        chary.audit(chary.load("box")),
        chary.plan(problem, belief),
        chary.plan(chary.load("box")),
        chary.splintering(problem, belief),
        chary.rigging(chary.load("parents")),
        chary.run(household(), 3),
    ]
    for result in results:
        assert re.search("<h[12]", result._repr_html_()) and "<html" not in result._repr_html_()
