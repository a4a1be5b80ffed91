"""What a user wrote beats what we default to."""

import pytest
import yaml

from dqn.cli.main import main
from dqn.config.compose import amend, compose
from dqn.config.loader import Loader
from dqn.config.naming import chosen_values, run_path
from dqn.config.sources import CONF, search_path
from dqn.errors import UserError
from dqn.tree import flatten


@pytest.fixture
def with_files(tmp_path):
    def compose_with(files, line, config_name="config"):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            header = "" if name.startswith(("head/", "network/", "wrappers/")) else "# @package _global_\n"
            (tmp_path / f"{name}.yaml").write_text(header + text, encoding="utf-8")
        return compose(line.split(), tmp_path, config_name)

    return compose_with


def values(request):
    return flatten(request.experiment.as_dict())


def marked(tree, mark):
    return {key: marked(value, mark) if isinstance(value, dict) else mark for key, value in tree.items()}


@pytest.mark.parametrize(
    ("recipe", "line"),
    [
        ("rainbow", "env=lunar_lander scale=small"),
        ("pqn", "env=cartpole scale=small trainer=lean"),
        ("swift", "env=ram protocol=noop"),
        ("control", "env=tetris"),
        ("linear", "env=pong scale=paper"),
        ("tabular", "env=gridworld"),
    ],
)
@pytest.mark.parametrize("place", ["agent", "primary"])
def test_every_key_that_our_files_set_yields_to_a_users_file_and_that_to_the_command_line(
    tmp_path, recipe, line, place
):
    ours, _ = Loader(search_path(None)).compose("config", [f"agent={recipe}", *line.split()])
    naming = {"env.kind", "env.id", "env.game"}  # the environment on the command line decides these
    theirs = marked(ours, "from_file") | {
        "env": marked(
            {key: value for key, value in ours["env"].items() if f"env.{key}" not in naming}, "from_file"
        )
    }
    if "protocol" in line:
        assert "protocol.noop_max" in flatten(theirs)
    (tmp_path / "agent").mkdir()
    file, parent = ("agent/mine.yaml", recipe) if place == "agent" else ("study.yaml", "config")
    text = yaml.safe_dump({"defaults": [parent, "_self_"], **theirs})
    (tmp_path / file).write_text(f"# @package _global_\n{text}")
    name, choice = ("config", "agent=mine") if place == "agent" else ("study", f"agent={recipe}")
    loader, keys = Loader(search_path(tmp_path)), flatten(ours).keys() - naming

    tree, provenance = loader.compose(name, [choice, *line.split()])
    assert {key: flatten(tree)[key] for key in keys} == dict.fromkeys(keys, "from_file")
    assert keys <= set(provenance.written_keys)
    keys = {key for key in keys if not (CONF / key).is_dir()}
    tree, _ = loader.compose(name, [choice, *line.split(), *(f"{key}=typed" for key in keys)])
    assert {key: flatten(tree)[key] for key in keys} == dict.fromkeys(keys, "typed")


def test_a_users_support_holds_on_a_small_task(with_files):
    support = "{v_min: -2000, v_max: 2000, atoms: 201}"
    files = {
        "agent/mine": f"defaults: [rainbow, _self_]\nhead: {support}",
        "head/wide": "defaults: [c51, _self_]\nv_min: -2000\nv_max: 2000\natoms: 201",
    }
    for line in ("agent=mine", "agent=mine head=c51", "agent=rainbow head=wide"):
        head = with_files(files, f"env=cartpole {line}").experiment.head
        assert (head.v_min, head.v_max, head.atoms) == (-2000, 2000, 201)


def test_a_users_choices_beat_those_of_our_environments(with_files):
    choices = "{override /network: narrow}, {override /wrappers: stacked}, {override /scale: small}"
    files = {
        "agent/mine": f"defaults: [rainbow, _self_, {choices}]",
        "network/narrow": "torso: {kind: mlp, widths: [7]}\nhidden: 9",
        "wrappers/stacked": "stack: 3",
    }
    config = values(with_files(files, "env=cartpole agent=mine"))
    assert (config["network.torso.widths"], config["wrappers.stack"], config["steps"]) == ([7], 3, 100_000)
    assert values(with_files(files, "env=cartpole agent=mine network=mlp"))["network.torso.widths"] == [256]


def test_a_choice_on_the_command_line_replaces_the_part_that_a_users_file_names(with_files):
    files = {
        "agent/mine": "defaults: [rainbow, _self_]\nhead: {_target_: idea.Reg, weight: 1}",
        "study": "defaults: [config, _self_, {override env: gym}]\nenv: {id: FrozenLake-v1}",
    }
    assert with_files(files, "agent=mine head=qr").experiment.head.quantiles == 201
    assert with_files(files, "env=acrobot", "study").experiment.env_name == "Acrobot-v1"
    assert with_files(files, "env=gym", "study").experiment.env_name == "FrozenLake-v1"


def test_an_inheriting_recipe_takes_the_short_schedule_when_asked(with_files):
    files = {"agent/mine": "defaults: [rainbow, _self_]\nagent: {lr: 3e-4}"}
    for scale, expected in {"": (50_000_000, 20_000), "scale=small": (100_000, 1_000)}.items():
        config = values(with_files(files, f"env=cartpole agent=mine {scale}"))
        assert (config["steps"], config["agent.warmup_steps"], config["agent.lr"]) == (*expected, 3e-4)


def test_conditions(with_files):
    text = "defaults: [gym, _self_]\nenv: {id: A-v0}\nwhen:\n  neural: {seed: 1}\n"
    text += "  neural agent=pqn,der: {seed: 2}"
    agents = ("tabular", "control", "pqn")
    seeds = [with_files({"env/a": text}, f"env=a agent={agent}").experiment.seed for agent in agents]
    assert seeds == [0, 1, 2]


def test_user_keys_are_what_the_user_decided(with_files):
    files = {"agent/mine": "defaults: [rainbow, _self_, {override /backup: max}]\nagent: {lr: 3e-4}"}
    request = with_files(files, "env=cartpole agent=mine head=c51 seed=0")
    assert request.user_keys == {
        "agent.lr", "agent.name", "backup.kind", "env.id", "env.kind", "head.kind", "seed"
    }  # fmt: skip
    assert compose([]).user_keys == set()


def test_an_option_that_stands_for_a_recipes_part():
    config = values(
        compose(["agent=dqn", "optimizer=adam_rainbow", "replay=prioritized_der", "network=swift"])
    )
    assert config["optimizer.eps"] == 0.005 / 32
    assert (config["agent.replay.sampler.beta_steps"], config["agent.replay.n_step"]) == (100_000, 1)
    assert (config["network.hidden"], config["network.dueling"]) == (256, False)


def test_a_changed_kind_keeps_the_keys_that_it_takes():
    optimizer = compose(["agent=nature", "optimizer.kind=adam"]).experiment.optimizer
    assert optimizer.model_dump() == {"kind": "adam", "eps": 0.01 / 32**2}


@pytest.mark.parametrize("plus", ["", "+", "++"])
def test_keys_that_no_file_lists_can_be_set_and_interpolated(plus):
    line = ["agent=online", f"{plus}agent.target.every_steps=7", "name=s${seed}_${agent.target.tau}"]
    experiment = compose([*line, "network.torso.layers.0.0=5"]).experiment
    assert (experiment.agent.target.every_steps, experiment.name) == (7, "s0_1.0")
    assert experiment.network.torso.layers[0] == (5, 8, 4)


def test_the_printed_config_has_every_key_and_composes_to_itself(capsys, with_files):
    main(["train", "agent=btr", "--cfg", "job"])
    printed, expected = capsys.readouterr().out, compose(["agent=btr"]).experiment
    assert yaml.safe_load(printed) == expected.as_dict()
    assert with_files({"whole": printed}, "", "whole").experiment == expected


def test_resuming_changes_free_keys_only():
    saved = compose(["env=cartpole"]).experiment.as_dict()
    changes = [
        "stop_at_score=9",
        "workers=2",
        "fast=false",
        "verbose=false",
        "eval.max_steps=5",
        "log.info=cost",
    ]
    config = flatten(amend(saved, changes, None).as_dict())
    assert [config[change.partition("=")[0]] for change in changes] == [9, 2, False, False, 5, ["cost"]]
    for change, message in {"seed=1": "cannot be changed", "stpes=1": "Did you mean steps?"}.items():
        with pytest.raises(UserError, match=message):
            amend(saved, [change], None)


def test_labels_and_folders_say_what_the_user_typed(with_files):
    request = with_files({"head/reg": "_target_: idea.Reg"}, "head=reg agent.lr=1e-3 name=n")
    assert chosen_values(request)["head"] == "reg"
    assert (
        run_path(request, None).as_posix() == "runs/n/env=breakout,agent=swift,seed=0,agent.lr=0.001,head=reg"
    )
