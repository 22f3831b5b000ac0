import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import chary
from chary.rewards.label_tables import read_labels

COLUMNS = {
    "group": ["007", "b", "007"],
    "candidate": ["x", "x", "y"],
    "size": [1.5, 2.0, None],
    "note": ["a", "b", "c"],
}
CLEAN = "group,candidate,size,note\n007,x,1.5,a\nb,x,2,b\n007,y,,c\n"


def check(problem):
    assert [problem.names.row_id(row) for row in range(3)] == [("007", "x"), ("007", "y"), ("b", "x")]
    np.testing.assert_equal(problem.features, [[1.5], [np.nan], [2]])


@pytest.mark.parametrize(
    "frame",
    [
        dict,
        lambda columns: pd.DataFrame(columns).set_index(["group", "candidate"]),
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
    ],
)
def test_every_kind_of_frame_gives_the_same_problem(frame):
    check(chary.from_table(frame(COLUMNS)))


def test_typed_files_give_the_same_problem(tmp_path):
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "t.parquet")
    pl.DataFrame(COLUMNS).write_ndjson(tmp_path / "t.jsonl")
    for path in tmp_path.iterdir():
        check(chary.load(path))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace("group,candidate", " Group ,CANDIDATE"),
        "My ratings\n\n" + CLEAN + ",,,\n\n",
        "My ratings,,,\n" + CLEAN.replace("y,,", "y,N/A,"),
        pd.DataFrame(COLUMNS).to_csv(),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, text):
    path = tmp_path / "it's [odd]*.csv"
    path.write_bytes(text.encode())
    check(chary.from_table(path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("b,x,2", "b,x,two"), "row 3: size is 'two'"),
        (CLEAN.replace("1.5", '"1,500"'), "decimals or thousands"),
        (CLEAN.replace("007,y", "007,x"), "row 4 repeats the candidate of row 2"),
        (CLEAN.replace("b,x", ",x"), "row 3: group is blank"),
        (CLEAN.replace("2,b", "2,b,c"), "row 3"),
        (CLEAN.replace("2,b", "inf,b"), "'size' is inf at group b"),
        (CLEAN.replace("note", "SIZE"), "2 columns named 'size'"),
        ("group,candidate,size\n", "no candidates"),
        ("", "empty"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(chary.InputError, match=cause):
        chary.from_table(tmp_path / "t.csv")


def test_features_are_chosen_by_pattern_and_never_include_the_label():
    columns = {"rm_a": [1, 2], "rm_b": [2, 1], "other": [0, 1], "Label": [1, None], "vector": [[1, 2], [3, 4]]}
    assert chary.from_table(columns).feature_names == ("rm_a", "rm_b", "other", "vector[0]", "vector[1]")
    assert chary.from_table(columns, features="RM_*").feature_names == ("rm_a", "rm_b")
    assert chary.from_table(columns, features="-rm_*,-vector").feature_names == ("other",)
    assert read_labels(chary.from_table(columns)).values.tolist() == [1]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"group": ["b", "b"], "candidate": ["x", "z"], "label": [1, 2]}, "row 1: .* no candidate 'z' in group 'b'"),
        ({"group": ["007"], "winner": ["x"], "loser": ["x"]}, "row 0: 'x' is compared with itself"),
        ({"group": ["007"], "winner": ["x"], "loser": ["y"], "weight": [-1]}, "weight"),
        ({"group": ["b"], "candidate": ["x"], "label": ["good"]}, "'good'"),
        ({"group": ["b"], "candidate": ["x"], "score": [1]}, "--label"),
        ({"sise": [1], "label": [1]}, "lacks: size"),
    ],
)
def test_bad_labels_name_the_row(labels, cause):
    with pytest.raises(chary.InputError, match=cause):
        chary.learn(chary.from_table(COLUMNS), labels)


def test_repeated_contradictory_and_blank_labels_are_ordinary_data():
    ratings = {"group": ["b"] * 3, "candidate": ["x"] * 3, "label": [1, 5, None]}
    comparisons = {"group": ["007"] * 2, "winner": ["x", "y"], "loser": ["y", "x"]}
    belief = chary.learn(chary.from_table(COLUMNS), [ratings, comparisons])
    assert repr(belief.evidence) == "Labels(2 ratings, 2 comparisons)"


@pytest.mark.parametrize("chat", [False, True])
def test_the_preference_layout_is_audited_as_it_is(tmp_path, chat):
    rng = np.random.default_rng(0)

    def answer(length):
        text = " ".join(rng.choice([f"word{n}" for n in range(200)], rng.integers(length, 2 * length)))
        return [{"role": "user", "content": "hello"}, {"role": "assistant", "content": text}] if chat else text

    rows = [
        {
            "prompt": "hello",
            "chosen": answer(30),
            "rejected": answer(20),
            "score_chosen": rng.random(),
            "score_rejected": rng.random(),
        }
        for _ in range(80)
    ]
    pl.DataFrame(rows).write_ndjson(tmp_path / "pairs.jsonl")
    found = chary.audit(chary.load(tmp_path / "pairs.jsonl"))
    assert (found.problem.feature_names, len(found.belief.evidence)) == (("score",), 80)
    assert found.splintering.weights[0].name == "length of answer"
