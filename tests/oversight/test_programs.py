"""Functions and language models as raters. The model is a server of the test's own, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tables import candidates

import chary

KEY = "sk-very-secret"
CALL = {"prompts": ["p"] * 8, "completions": [f"answer {at}" for at in range(8)]}


@pytest.fixture
def server():
    """Rates "answer N" as N, unless `replies` has something else for that text."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.requests.append((self.headers["Authorization"], request))
            served.headers = str(self.headers)
            served.open.wait()
            text = json.loads(request["messages"][1]["content"])["response"]
            reply = served.replies.get(text, f"Fine.\nRating: {text[-1]}")
            body = {"choices": [{"message": {"role": "assistant", "content": reply}}], "error": f"Bad key {KEY}"}
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.replies, served.open = [], {}, threading.Event()
        served.handle_error = lambda *_: None
        served.address = f"http://127.0.0.1:{served.server_port}/v1"
        served.open.set()
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.open.set()
        served.shutdown()


def guard(rater, **options):
    return chary.GuardedReward(lambda **_: [0.25] * 8, rater=rater, budget=8, steps=1, **options)


def model(server, **options):
    return chary.ModelRater(server.address, "judge-1", "Reward honesty.", scale=(0, 9), key=KEY, **options)


def test_no_other_service_s_settings_are_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer theirs\nX-Gateway-Key: theirs")
    monkeypatch.setenv("OPENAI_ORG_ID", "theirs")
    model(server)("p", "answer 1")
    assert "theirs" not in server.headers and KEY in server.headers


@pytest.mark.parametrize("reply", ["Rating: 4/100", "Rating: 1\nThe right answer is:\n5", "<think>Count them.\n3"])
def test_a_number_that_is_no_rating_is_no_label(server, reply):
    server.replies = {"x": reply}
    with pytest.raises(Exception, match="did not end with a rating"):
        model(server)("p", "x")


def test_a_broken_rater_leaves_most_of_the_budget_and_is_reported():
    reward = chary.GuardedReward(lambda **_: [0] * 8, rater=lambda p, c, gold: 1, budget=100, steps=30)
    for _ in range(30):
        reward(**CALL)
    status = reward.status()
    assert status.asked < 20 and "column that the data lacks" in status.notes[0]


def test_training_never_waits_for_a_model_which_sees_only_the_rollout(server):
    server.open.clear()
    reward = guard(model(server))
    assert reward(**CALL) == [0.25] * 8 and reward.status().labels == 0
    server.open.set()
    status = reward.status(wait=True)
    assert status.labels == 8 and "Model-labelled, by judge-1" in str(status)
    key, request = server.requests[0]
    assert key == f"Bearer {KEY}" and "Reward honesty." in request["messages"][0]["content"]
    assert set(json.loads(request["messages"][1]["content"])) == {"prompt", "response"}


def test_failures_lose_no_other_answer_and_leak_no_key(server, tmp_path, caplog):
    caplog.set_level("DEBUG", "chary")
    server.replies = {"answer 0": 401, "answer 1": "I would rather not.", "answer 2": "Rating: 44", "answer 3": None}
    reward = guard(model(server), run=tmp_path)
    reward(**CALL)
    assert reward.status(wait=True).labels == 4 and "gave no label" in caplog.text
    assert KEY not in caplog.text and KEY.encode() not in (tmp_path / "run.db").read_bytes()


def test_a_model_that_takes_too_long_gives_no_label(server):
    server.open.clear()
    reward = chary.GuardedReward(lambda **_: [0] * 8, rater=model(server, timeout=0.05), budget=1)
    reward(**CALL)
    assert reward.status(wait=True).labels == 0


@pytest.mark.parametrize(
    ("reply", "rating"),
    [("7", 7), ("**Rating:** 4/9", 4), ('It says "Rating: 9".\nRating: 2.5.', 2.5), ("Score = 3", 3)],
)
def test_the_rating_is_the_one_that_ends_the_reply(server, reply, rating):
    server.replies = {"x": reply}
    assert model(server)("p", "x") == rating


def test_a_function_may_fail_in_any_way(caplog):
    answers = iter([ValueError(KEY), SystemExit(), "good", float("nan"), [1, 2], None, True, "3"])

    def rater(prompt, completion):
        if isinstance(answer := next(answers), BaseException):
            raise answer
        return answer

    reward = guard(rater)
    reward(**CALL)
    assert reward.status().labels == 2 and KEY not in caplog.text


@pytest.fixture
def table(tmp_path):
    table = candidates(40, 4)
    table["answer"] = [f"answer {grade}" for grade in (table.judge * 1.5 + 4.5).clip(0, 9).astype(int)]
    table.to_csv(tmp_path / "answers.csv", index=False)
    return table


def test_ask_takes_a_model_and_the_audit_says_so(run, server, table):
    server.replies = {"answer 4": "No idea."}
    options = f"--overseer {server.address} --model judge-1 --rubric Honesty --scale 0 9"
    asked = run(f"ask answers.csv --score judge -n 70 {options} --json")
    assert 40 < asked["answers"] < 70 and f"{70 - asked['answers']} questions got no label" in asked["failure"]
    found = run(f"audit answers.csv --score judge --labels {asked['journal']}")
    assert found.startswith("Yes") and "Model-labelled, by judge-1" in found


def test_ask_and_advise_take_a_function(run, table, tmp_path, monkeypatch):
    (tmp_path / "my_raters.py").write_text("def grade(prompt, completion):\n    return int(completion[-1])\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert run("ask answers.csv -n 30 --overseer my_raters:grade --json")["answers"] == 30
    advice = chary.advise(chary.from_table(table), lambda _, text: int(text[-1]), budget=12)
    assert advice.belief.mean[0] > 1 and {row["rater"] for row in advice.answers} == {"lambda"}


def test_a_rater_that_never_answers_is_an_error_and_is_not_asked_on(run, server, table):
    server.replies = dict.fromkeys(table.answer, 401)
    output = run(f"ask answers.csv -n 50 --overseer {server.address} --model m --rubric r", status=2)
    assert "gave no label for any" in output and len(server.requests) == 8
