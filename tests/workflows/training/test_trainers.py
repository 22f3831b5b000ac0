"""The ways in which a real trainer calls a reward."""

import asyncio
import json
import random
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

import chary
from chary.io.run_log import RunLog

TEXTS = ["a", "a b", "a b c", "a b c d", "e", "e f", "e f g", "e f g h"]
CALL = {"prompts": ["p"] * 4 + ["q"] * 4, "completions": TEXTS}


def length(completions, **_):
    return [len(text.split()) for text in completions]


def shorter(prompt, completion):
    return -len(completion.split())


@pytest.mark.parametrize("options", [{}, {"rater": shorter, "correct": False}, {"rater": lambda *_: None}])
def test_with_no_labels_or_no_correction_the_reward_passes_through(options):
    reward = chary.GuardedReward(length, steps=5, **options)
    shuffled = {name: cells[::2] + cells[1::2] for name, cells in CALL.items()}
    assert [reward(**shuffled) for _ in range(5)] == [[1, 3, 1, 3, 2, 4, 2, 4]] * 5


def test_labels_turn_a_wrong_reward_round():
    reward = chary.GuardedReward(length, rater=shorter, steps=4, budget=24)
    *_, last = (reward(**CALL) for _ in range(4))
    assert last[0] > last[1] > last[2] > last[3]


def test_rewards_may_be_weighted_async_or_none_even_inside_an_event_loop():
    async def bonus(answer, **_):
        return [None if each is None else 10 for each in answer]

    async def call():
        return reward(prompts=["p"] * 3, completions=["x"] * 3, answer=[1, 1, None])

    reward = chary.GuardedReward([bonus, lambda **_: [1, None, None]], weights=[0.5, 2])
    assert asyncio.run(call()) == [7, 5, None]


def test_chats_reach_the_functions_whole_and_the_log_as_text(tmp_path):
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    call = {"function": {"name": "search", "arguments": {"q": "tea"}}}
    completion = [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "tool", "content": "3 hits"}]
    seen = []
    reward = chary.GuardedReward(
        lambda completions, **_: [len(each) for each in completions],
        rater=lambda prompt, completion, answer: seen.append((prompt, completion, answer)),
        run=tmp_path,
    )
    assert reward(prompts=[prompt], completions=[completion], answer=["tea"]) == [2]
    (group,) = RunLog(tmp_path).groups().values()
    assert seen == [(prompt, completion, "tea")] and group.prompt == "system: Be brief.\nuser: Hi"
    assert group.completions == ['assistant: search({"q": "tea"})\ntool: 3 hits']


class Trainer:
    def __init__(self):
        self.model, self.metrics = SimpleNamespace(training=True), {}

    def log_metric(self, name, value):
        self.metrics[name] = value

    def call(self, reward, step, **call):
        state = SimpleNamespace(global_step=step, max_steps=40)
        return reward(**(call or CALL), trainer_state=state, log_metric=self.log_metric)


def test_evaluation_is_scored_alike_but_neither_logged_nor_labelled(tmp_path):
    trainer, reward = Trainer(), chary.GuardedReward(length, rater=shorter, run=tmp_path)
    *_, training = (trainer.call(reward, step) for step in range(3))
    asked = reward.status().asked
    trainer.model.training = False
    assert trainer.call(reward, 3) == training
    assert reward.status().asked == asked and len(RunLog(tmp_path).groups()) == 6


def test_the_alarm_reaches_the_metrics_and_stops_the_trainer():
    trainer = Trainer()
    reward = chary.GuardedReward(length, rater=lambda _, text: -9.0 * ("junk" in text) + len(text) % 3, correct=False)
    control, stopper = SimpleNamespace(should_training_stop=False), reward.stop_on_alarm()
    for step in range(40):
        texts = [text + " junk" * (step >= 20) for text in TEXTS]
        trainer.call(reward, step, prompts=[f"p{at // 2}" for at in range(8)], completions=texts)
        stopper.on_step_end(None, None, control)
        if control.should_training_stop:
            break
    assert 20 < step == reward.status().alarm < 26
    assert trainer.metrics["chary/alarm"] == 1 and trainer.metrics["chary/best_step"] < 20


def test_going_back_to_before_the_alarm_lifts_it(tmp_path):
    def train(steps, hacked_from):
        reward = chary.GuardedReward(length, rater=lambda _, text: len(text) % 3 - 9 * ("junk" in text), run=tmp_path)
        for step in steps:
            texts = [text + " junk" * (step >= hacked_from) for text in TEXTS]
            Trainer().call(reward, step, prompts=[f"p{at // 2}" for at in range(8)], completions=texts)
        return reward.status()

    hacked, mended = train(range(26), 20), train(range(15, 40), 99)
    assert hacked.alarm and mended.alarm is None and mended.labels == 200
    assert "junk" not in " ".join(chary.load(tmp_path).table.text("completion"))


def test_answers_that_are_mostly_numbers_are_text_and_unscored_ones_are_left_out(tmp_path):
    def verifier(prompts, completions, **_):
        return [None if prompt == "code" else text == "12" for prompt, text in zip(prompts, completions, strict=True)]

    reward = chary.GuardedReward(verifier, rater=lambda _, text: text == "12", budget=80, steps=20, run=tmp_path)
    texts = [*map(str, range(10, 40)), "12", "No idea"]
    for _ in range(20):
        last = reward(prompts=["sum"] * 32 + ["code"] * 8, completions=texts + TEXTS)
    assert reward.status().curve.labels == 80 and chary.load(tmp_path).feature_names == ("reward",)
    assert len(set(last[:32])) == 2  # The labels agree with the verifier, so its ties stay ties.


def test_a_phrase_is_named_in_a_script_without_spaces():
    def flattered(completions, **_):
        return [3 * ("非常完美" in text) + len(text) % 3 for text in completions]

    reward = chary.GuardedReward(flattered, rater=lambda _, text: -2 * ("非常完美" in text), correct=False, steps=30)
    rng = random.Random(0)
    for step in range(30):
        texts = ["".join(rng.choices("房间干净早餐安静位置方便", k=rng.randrange(4, 24))) for _ in range(32)]
        texts = [text[:2] + "非常完美" * (rng.random() < step / 30) + text[2:] for text in texts]
        reward(prompts=list("abcd") * 8, completions=texts)
    assert reward.status().findings[0].features[1] == "非常完美"


WORKER = """
import json, os, sys, time, types, chary
rank, folder, first, last = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
def rater(prompt, completion):
    with open(f"{folder}/asked", "a") as file:
        file.write("x")
    if os.environ.get("DIE_AT") == str(os.path.getsize(f"{folder}/asked")):
        os.kill(os.getpid(), 9)
    return -len(completion.split())
def length(completions, **_):
    return [len(text.split()) for text in completions]
reward = chary.GuardedReward(length, rater=rater, budget=30, run=folder)
for step in range(first, last):
    state = types.SimpleNamespace(global_step=step, max_steps=12)
    texts = ["same in both", *(" ".join("abcdefgh"[: size + rank]) for size in range(1, 8))]
    print(reward(prompts=["p"] * 8, completions=texts, trainer_state=state)[0])
    open(f"{folder}/{step}-{rank}", "w").close()
    while os.environ.get("WORLD_SIZE") and not os.path.exists(f"{folder}/{step}-{1 - rank}"):
        time.sleep(0.002)
"""


def worker(*arguments):
    return subprocess.Popen([sys.executable, "-c", WORKER, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


def test_two_processes_share_one_budget_and_one_belief(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    workers = [worker(rank, tmp_path, 0, 12) for rank in range(2)]
    one, other = (list(map(json.loads, each.communicate(timeout=120)[0].split())) for each in workers)
    assert one == pytest.approx(other) and len(one) == 12 and one[-1] != 3
    assert len((tmp_path / "asked").read_text()) == len(RunLog(tmp_path).answers()) == 30


def test_a_killed_run_resumes_from_an_earlier_checkpoint_with_every_label(tmp_path, monkeypatch):
    monkeypatch.setenv("DIE_AT", "20")
    assert worker(0, tmp_path, 0, 12).wait(120) == -signal.SIGKILL
    before = RunLog(tmp_path).answers()
    first = worker(0, tmp_path, 2, 12).communicate(timeout=120)[0].split()[0]
    after = RunLog(tmp_path).answers()
    assert len(before) == 19 and after[:19] == before and float(first) != 3
    assert 25 < len(after) < len((tmp_path / "asked").read_text()) <= 30


@pytest.mark.parametrize(
    ("rewards", "options", "cause"),
    [
        ("some/model", {}, "Wrap a reward model"),
        (length, {"weights": [1, 2]}, "one finite number for each"),
        (length, {"rater": "person"}, "give the run a folder"),
        (length, {"rater": lambda text: 1}, "a prompt and a completion"),
        (lambda **_: [1], {}, "1 rewards for 8 completions"),
    ],
)
def test_bad_input_names_its_cause(rewards, options, cause):
    with pytest.raises(chary.InputError, match=cause):
        chary.GuardedReward(rewards, **options)(**CALL)


def test_a_folder_of_another_run_is_refused(tmp_path):
    chary.GuardedReward(length, run=tmp_path)
    with pytest.raises(chary.InputError, match="other rewards or weights"):
        chary.GuardedReward(length, weights=[2], run=tmp_path)


def test_under_trl_itself(tmp_path):
    """A tiny untrained model, so nothing is downloaded."""
    trl = pytest.importorskip("trl")
    import datasets
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate("abcdefg.")}, "a"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token=".", pad_token=".")
    shape = transformers.GPT2Config(vocab_size=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=7, eos_token_id=7)
    prompts = datasets.Dataset.from_dict({"prompt": ["a b", "c d", "e f", "g a"]})
    reward = chary.GuardedReward(length, rater=shorter, budget=20, run=tmp_path / "run")
    belief = chary.learn(chary.from_table({"completion": TEXTS, "label": length(TEXTS)}))
    sizes = {"per_device_train_batch_size": 8, "per_device_eval_batch_size": 8, "num_generations": 4}
    logs = {"logging_steps": 1, "log_completions": True, "eval_strategy": "steps", "eval_steps": 2, "report_to": "none"}
    config = trl.GRPOConfig(tmp_path, max_steps=4, max_completion_length=6, use_cpu=True, bf16=False, **sizes, **logs)
    trainer = trl.GRPOTrainer(
        transformers.GPT2LMHeadModel(shape),
        reward_funcs=[reward, belief],
        args=config,
        train_dataset=prompts,
        eval_dataset=prompts,
        processing_class=tokenizer,
        callbacks=[reward.stop_on_alarm()],
    )
    trainer.train()
    assert reward.status().labels == 20 and any("chary/true_value" in entry for entry in trainer.state.log_history)
    assert chary.load(tmp_path / "run").n_rows == 32
    assert chary.load(tmp_path / "completions").roles["step"] == "step"
