"""Learning from a file alone, and the estimate of what was learned."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import dqn
from dqn.agents.conservative import Conservative
from dqn.cli.main import main
from dqn.errors import UserError
from dqn.networks.heads import Prediction
from tests.logs.shop import QUICK, shop_log, written
from tests.support import batch_of, small, train, weights


@pytest.mark.parametrize(
    ("agent", "units"), [("cql", {}), ("bcq", {"pay": 1e-6}), ("cql", {"pay": 1e6, "offset": 1.7e9})]
)
def test_it_finds_the_best_policy_answers_in_words_and_estimates_its_return(agent, units):
    run = train(
        "run", *QUICK, f"agent={agent}", f"env.data={shop_log(**units)}", "steps=500", "agent.gamma=0.5"
    )
    policy, pay, heat = dqn.load(run), units.get("pay", 1), units.get("offset", 0) + 2
    assert policy.act({"Shift": "NIGHT", "heat": heat}) == "repair"
    assert policy.act([[heat, "day"], [heat, "night"]]).tolist() == ["run", "repair"]
    with pytest.raises(UserError, match="shift is 'dawn', but its logs have only day, night"):
        policy.act({"shift": "dawn", "heat": heat})

    result = run.summary["eval"]
    assert (
        result["estimate"]
        and result["episodes"] == 60
        and dqn.evaluate(run)["mean"] == pytest.approx(result["mean"])
    )
    best = (1 + 1.5 + 1.75) / 3  # Games last one, two or three steps, and random play earns a third of this.
    np.testing.assert_allclose(
        [result["mean"] / pay, result["logged_mean"] / pay], [best, best / 3], atol=0.12
    )


def test_an_estimate_is_labelled_wherever_it_is_shown(capsys):
    run = train("runs/logs", *QUICK, f"env.data={shop_log()}", "steps=20")
    train("runs/games", *small(), "steps=20", "eval.episodes=1")
    assert "an estimate of" in capsys.readouterr().out
    assert {"eval/estimated_return", "eval/logged_return"} == {tag for tag in run.history() if "eval" in tag}
    main(["status", "runs"])
    assert capsys.readouterr().out.count("(estimate)") == 1
    page = dqn.report("runs", "report").read_text(encoding="utf-8")
    assert "log.csv (estimate)" in page and "estimates from logs" in page


def test_an_exported_model_lists_the_words_for_its_numbers():
    run = train("run", *QUICK, "agent=bcq", f"env.data={shop_log()}", "steps=20")
    dqn.export(run, "policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    words = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert words["categories"] == {"shift": ["day", "night"]} and words["actions"] == [
        "repair",
        "run",
        "wait",
    ]
    (q,) = session.run(["q"], {"heat": np.float32([2]), "shift": np.array([1])})
    np.testing.assert_allclose(q[0], dqn.load(run).q_values([2, "night"]), atol=1e-5)


def test_cqls_term_is_the_log_sum_over_legal_actions_less_the_logged_one():
    q = torch.tensor([[1.0, 3.0, 50.0]]).log()
    batch = batch_of(mask=torch.tensor([[True, True, False]]), action=torch.tensor([0]))
    assert Conservative(2.0).loss(batch, Prediction(q, q)).item() == pytest.approx(2 * np.log(4))


@pytest.mark.parametrize(
    ("overrides", "action"), [(["agent=cql"], "pay"), (["agent=bcq"], "pay"), (["agent.cql_alpha=0"], "bet")]
)
def test_one_lucky_try_misleads_only_plain_q_learning(overrides, action):
    rows = [f"{game},0,{'bet,5' if game % 100 == 0 else 'pay,1'},true" for game in range(500)]
    data = written("\n".join(["episode,x,action,reward,terminated", *rows]))
    assert dqn.load(train("run", *QUICK, *overrides, f"env.data={data}", "steps=600")).act([0]) == action


def test_with_an_environment_real_games_give_the_score():
    dqn.collect(train("player", *small(env="Chain-v0"), "steps=4"), "log.parquet", 600, epsilon=1)
    run = train("run", *QUICK, "env.data=log.parquet", "env.id=Chain-v0", "steps=300")
    assert run.summary["eval"]["returns"] == [1] * 10 and run.summary["logs"]["mean_return"] < 0.4
    alone = train("alone", *QUICK, "env.data=log.parquet", "steps=300")
    assert dqn.evaluate(alone, overrides=["env.id=Chain-v0"])["mean"] == 1
    with pytest.raises(UserError, match="has no environment to play"):
        dqn.video(alone, "game.gif")


def test_a_resume_is_exact_unless_the_data_has_changed():
    overrides = [*QUICK, f"env.data={shop_log()}", "replay=prioritized"]
    parts, text = train("parts", *overrides, "steps=30"), Path("log.csv").read_text()
    written(text.replace(",1.0,", ",2.0,", 1))
    with pytest.raises(UserError, match=r"log\.csv has changed since this run began"):
        dqn.resume(parts, steps=60)
    written(text.replace(",", ";"))  # Saving it again changes nothing in it.
    assert weights(dqn.resume(parts, steps=60)) == weights(train("whole", *overrides, "steps=60"))


def test_of_one_long_game_the_end_is_held_out():
    rows = [f"1,{step % 7},{step % 2},1,false" for step in range(500)]
    data = written("\n".join(["episode,x,action,reward,terminated", *rows]))
    result = train("run", *QUICK, f"env.data={data}", "steps=5").summary["eval"]
    assert (result["episodes"], result["mean_length"]) == (1, 99)
    assert result["mean"] == pytest.approx(result["logged_mean"]) == pytest.approx(100 * (1 - 0.99**99))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "env.data: Missing"),
        (["env.data=absent.csv"], "no such file or folder"),
        (["env.data=."], "not a Minari dataset"),
        (["env.data=log.csv", "agent=pqn"], "has no replay"),
        (["env.data=log.csv", "agent=r2d2"], "logs hold no state"),
        (["env.data=log.csv", "agent.epsilon.end=0.5"], "plays no games"),
        (["env.data=log.csv", "env.ignore=haet"], "Did you mean heat?"),
        (["env.data=log.csv", "env.id=CartPole-v1"], "the action 'repair' is not one of"),
        (["env.data=log.csv", "agent=bcq", "backup=max"], "only backup=double"),
    ],
)
def test_mistakes_are_refused_and_leave_no_folder(overrides, message, refusal):
    shop_log(20)
    assert message in refusal("train", "env=logged", *overrides)
