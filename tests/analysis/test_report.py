import csv
import re
from pathlib import Path

import dqn
from dqn.cli.main import main
from dqn.runs.folder import Run
from tests.support import train


def fake(
    name,
    score,
    env="pong",
    agent="dqn",
    seed=0,
    protocol="sticky",
    steps=250_000,
    status="finished",
    **config,
):
    run = Run(Path("runs", name))
    run.path.mkdir(parents=True)
    facts = {"env": env, "agent": agent, "seed": seed, "protocol": protocol, "status": status, "seconds": 9}
    budget = {"steps": steps, "frames": 4 * steps, "budget_steps": steps, "budget_minutes": None}
    run.write_summary(facts | budget | {"eval": {"mean": score}})
    run.write_config({"seed": seed, "run_dir": name, "head": {"kind": "scalar"}, "agent": {"lr": 1}} | config)
    run.episodes_file.write_text(f"step,seconds,return,length\n1,1,999,1\n{steps},9,{score},1\n")
    return run


def rows(name, *columns):
    with Path(f"out/{name}.csv").open(newline="", encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def test_runs_are_grouped_by_what_differs_and_protocols_and_budgets_are_never_pooled():
    fake("a", 14.6)
    fake("b", -20.7, seed=1)
    fake("c", 3, head={"kind": "qr", "quantiles": 5})
    fake("d", 4, protocol="noop")
    fake("e", 5, steps=300_000)
    main(["report", "runs", "-o", "out"])
    scores = rows("scores", "Agent", "Protocol", "Budget", "Seeds", "Highest")
    assert scores == [
        ("dqn head.kind=scalar", "noop", "250,000 steps", "1", "4.0"),
        ("dqn head.kind=qr", "sticky", "250,000 steps", "1", "3.0"),
        ("dqn head.kind=scalar", "sticky", "250,000 steps", "2", "14.6"),
        ("dqn head.kind=scalar", "sticky", "300,000 steps", "1", "5.0"),
    ]
    assert rows("aggregates", "Mean", "Mean low", "Mean high")[2] == ("0.5", "0.0", "1.0")
    assert rows("aggregates", "Mean low")[0] == ("",)
    assert set(rows("published", "Protocol", "Budget")) == {("sticky", "250,000 steps")}
    assert ("dqn_adam", "-20.19") in rows("published", "Agent", "Mean")
    assert rows("problems", "Run", "State") == [("dqn head.kind=qr on pong", "missing")]
    page = Path("out/index.html").read_text()
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_failed_unfinished_repeated_and_damaged_runs_are_listed_and_not_scored():
    fake("a", 1)
    fake("b", 1)
    fake("c", 99, seed=1, status="failed")
    fake("d", 99, seed=2, status="running")
    fake("e", 99, seed=3).episodes_file.write_text("step\nnonsense")
    dqn.report("runs", "out")
    assert rows("scores", "Seeds", "Mean") == [("1", "1.0")]
    assert sorted(rows("problems", "Run", "State")) == [
        ("a", "repeat"),
        ("c", "failed"),
        ("d", "interrupted"),
        ("e", "unreadable"),
    ]


def test_names_stay_text():
    name = r"=1+1 <script>|*x* $\bad{ & 100%"
    run = fake("run", -1, env="_task $", protocol=None)
    run.write_summary(run.read_summary() | {"agent": name})
    dqn.report("runs", "out")
    assert rows("scores", "Agent", "Mean") == [(f"'{name}", "-1.0")]
    assert "<script>" not in Path("out/index.html").read_text()
    assert r"=1+1 \<script\>\|\*x\* \$\\bad{ \& 100%" in Path("out/scores.md").read_text()
    assert r"\textbar{}{*}x{*} \$\textbackslash{}bad\{ \& 100\%" in Path("out/scores.tex").read_text()


def test_real_control_runs_are_reported():
    for agent in ("q_iteration", "tabular"):
        train(
            f"runs/{agent}",
            "env=crawler",
            f"agent={agent}",
            "steps=160",
            "eval.episodes=1",
            "log.clip_steps=0",
        )
    dqn.report("runs", "out")
    assert rows("improvement", "Agent", "Other", "Probability") == [("q_iteration", "tabular", "1.0")]


def test_a_report_replaces_its_own_files_and_no_others(refusal):
    fake("a", 1)
    dqn.report("runs", "out")
    Path("out/notes.md").write_text("mine")
    fake("b", 2, steps=9)
    dqn.report("runs", "out")
    assert not Path("out/human.png").exists() and Path("out/human_2.png").exists()
    assert Path("out/notes.md").read_text() == "mine"
    Path("scores.csv").write_text("mine")
    assert "would be lost" in refusal("report", "runs", "-o", ".")
    assert "no runs" in refusal("report", "out")
