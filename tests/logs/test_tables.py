"""A table reads the same however it was saved, or is refused with its row."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from dqn.envs.actions import Actions
from dqn.errors import UserError
from tests.logs.shop import CLEAN, read, written
from tests.support import build, small

SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1250", "1.250").replace("1500", "1\u202f500"),
    "quoted thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "minus signs": CLEAN.replace("-", "−"),
    "case": CLEAN.replace("episode", "Episode").replace("reward", "REWARD").replace("false", "FALSE"),
    "answers": CLEAN.replace("false", "no").replace("true", "Yes"),
    "digits": CLEAN.replace("false", "0.0").replace("true", "1"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("true\n", "true\n\n,,,,,\n  \n") + "\n\n",
    "title": "Shop log, week 3\n\nreward is in euros\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "index": "".join(f"{row - 1 if row else ''},{line},\n" for row, line in enumerate(CLEAN.splitlines())),
    "truncated": CLEAN.replace("\n", ",0\n").replace("terminated,0", "terminated,truncated"),
}


def test_a_clean_table_gives_its_literal_values():
    spaces, (observation, mask, action, reward, terminal, last) = read(written(CLEAN))
    assert [(piece.name, piece.labels) for piece in spaces.pieces] == [
        ("heat", ()),
        ("shift", ("day", "night")),
    ]
    assert observation.tolist() == [[20.5, 0], [-3.125, 1], [0.75, 1], [1500.5, 0]]
    assert Actions.of(spaces).own(action).tolist() == ["run", "repair", "run", "wait"]
    assert reward.tolist() == [1250.25, -0.5, 2, 0] and mask.all()
    assert (terminal.tolist(), last.tolist()) == ([False, True, False, False], [False, True, False, True])


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_the_same_however_it_was_saved(way):
    np.testing.assert_equal(read(written(SAVED[way], "other.csv")), read(written(CLEAN)))


def test_parquet_reads_the_same_and_its_lists_are_arrays():
    table = pyarrow.csv.read_csv(written(CLEAN))
    table = table.set_column(2, "shift", table["shift"].dictionary_encode())
    pyarrow.parquet.write_table(table, "log.parquet")
    np.testing.assert_equal(read("log.parquet"), read("log.csv"))
    lists = table.drop_columns(["heat", "shift"]).append_column("observation", pa.array([[1, 2], [3, 4]] * 2))
    pyarrow.parquet.write_table(lists, "log.parquet")
    spaces, (observation, *_) = read("log.parquet")
    assert (spaces.shape, spaces.pieces, observation.tolist()) == ((2,), (), [[1, 2], [3, 4]] * 2)


def test_spellings_of_one_word_are_one_category():
    rows = [f"1,{word},0,0,0" for word in ("été", "été", "e\u0301te\u0301", "ÉTÉ.", "k", "K")]
    spaces, _ = read(written("\n".join(["episode,x,action,reward,terminated", *rows])))
    assert spaces.pieces[0].labels == ("K", "k", "été")


def test_a_category_is_one_in_any_case_and_numbers_can_be_named_as_categories():
    text = CLEAN.replace("0.75,night", "0.75,Night ").replace("1500.5,day", "20.5,night")
    spaces, (observation, *_) = read(written(text), categories=["HEAT"])
    assert [piece.labels for piece in spaces.pieces] == [("-3.125", "0.75", "20.5"), ("day", "night")]
    assert observation.tolist() == [[2, 0], [0, 1], [1, 1], [2, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A title\n" + CLEAN.replace("reward", "profit"), "row 2: the header lacks the column reward"),
        ("A title\n" + CLEAN.replace("\n9,0.75", "\n\n \n9,"), "row 7: heat is empty"),
        (CLEAN.replace("0.75", "n/a"), "row 4: heat is 'n/a', which is not a number"),
        (CLEAN.replace("0.75", "1e999"), "row 4: heat is '1e999', which is not a finite number"),
        (CLEAN.replace("1250.25", "$1250"), "row 2: reward is '$1250'"),
        (CLEAN.replace("true", "maybe"), "row 3: terminated is 'maybe', which is not true or false"),
        (CLEAN.replace("0.75,", ""), "row 4: it has 5 cells, but the header has 6"),
        (CLEAN + "7,1,day,run,1,false\n", "row 6: episode 7 goes on here, after rows of another"),
        (CLEAN.replace("9,0.75", "7,0.75"), "row 4: episode 7 goes on after it terminated"),
        (
            "episode,t,action,reward,terminated\n1,0,0,0,0\n1,2,0,0,0\n1,1,0,0,0",
            "row 4: t falls within a game",
        ),
        (
            "episode;x;action;reward;terminated\n1;5;0;0;0\n1;1.234;0;0;0",
            "row 3: x is '1.234', which is not clear",
        ),
        (CLEAN.replace("heat", "Shift"), "two columns named shift"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "Empty"),
        ("episode,action,reward,terminated\n1,0,0,0", "no column for the observation"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_named(text, message):
    with pytest.raises(UserError) as error:
        read(written(text))
    assert message in str(error.value)


def test_with_an_environment_the_columns_must_be_its_observation():
    spaces, header = build(*small())[0].spaces, "episode,x,v,angle,spin,action,reward,terminated\n"
    assert read(written(header + "0,1,2,3,4,1,1,true"), spaces)[1][0].tolist() == [[1, 2, 3, 4]]
    with pytest.raises(UserError, match="row 2: the action 2 is not one of 0, 1"):
        read(written(header + "0,1,2,3,4,2,1,true"), spaces)
    with pytest.raises(UserError, match="the environment shows 4 numbers"):
        read(written(header + "0,1,2,3,4,1,1,true"), spaces, ignore=["spin"])
