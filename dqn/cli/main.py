"""The `dqn` command."""

import argparse
import gc
import json
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import dqn
from dqn.cli.folders import print_estimates, prune, status
from dqn.errors import Interrupted, UserError
from dqn.runs.digits import readable

BROKEN_PIPE_STATUS = 141  # what a shell reports of a program that SIGPIPE ends
TRAIN_EXAMPLES = """examples:
  dqn train env=breakout
  dqn train env=gym env.id=Pendulum-v1
  dqn train env=pong agent=rainbow protocol=noop steps=1M seed=1
  dqn train env=pong backup=double head=qr network.dueling=true agent.lr=5e-5
  dqn train -m name=study env=pong,boxing agent=dqn,rainbow seed=0,1,2
  dqn train -m name=study env=cartpole,acrobot seed=0,1,2 launcher=parallel
  dqn train agent=btr --cfg job     (print every key and its value)
"""


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and ("overrides" not in options or any(word.startswith("-") for word in others)):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    if others:  # overrides on both sides of a flag
        options.overrides += others
    try:
        options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit.
        sys.exit(BROKEN_PIPE_STATUS)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        sys.exit(128 + stop.signal_number)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _load_training() -> None:
    """Only now, since PyTorch takes a second, and a quarter more if Python seeks garbage meanwhile."""
    if "dqn.api.train" not in sys.modules:
        gc.disable()
        import_module("dqn.api.train")
        gc.freeze()
        gc.enable()


def _train(options: argparse.Namespace) -> None:
    _load_training()
    from dqn.api.train import train_request
    from dqn.config.compose import run_hydra

    sources = options.config_dir, options.config_name
    flags = [f"--{flag}={getattr(options, flag)}" for flag in ("cfg", "info") if getattr(options, flag)]
    if options.dry_run:
        from dqn.sweeps.dry_run import estimate

        print_estimates(*estimate(options.overrides, *sources))
    elif options.multirun and not flags:
        from dqn.sweeps.sweep import run_sweep

        run_sweep(options.overrides, *sources)
    else:
        run_hydra(
            lambda read_request: train_request(read_request(), options.overrides, *sources),
            options.overrides,
            flags,
            *sources,
        )


def _resume(options: argparse.Namespace) -> None:
    _load_training()
    dqn.resume(options.run, *options.overrides, trust_code=options.trust_code)


def _playing(options: argparse.Namespace, *others: str) -> dict[str, Any]:
    """The options that the commands that play share, and some others."""
    return {
        key: getattr(options, key) for key in ("best", "overrides", "seed", "epsilon", "trust_code", *others)
    }


def _evaluate(options: argparse.Namespace) -> None:
    from dqn.training.console import describe

    result = dqn.evaluate(options.run, **_playing(options, "search", "episodes", "device"))
    print(json.dumps(result) if options.json else describe(result))


def _video(options: argparse.Namespace) -> None:
    result = dqn.video(
        options.run, options.output, **_playing(options, "search", "q_values", "max_steps", "force")
    )
    outcome = "" if result["score"] is None else f", with {_outcome(result)}"
    print(f"Wrote {options.output}: {result['frames']:,} frames{outcome}.")


def _play(options: argparse.Namespace) -> None:
    for game in dqn.play(options.run, **_playing(options, "search", "q_values", "episodes")):
        print(f"A game of {game['frames']:,} steps, with {_outcome(game)}.")


def _collect(options: argparse.Namespace) -> None:
    result = dqn.collect(options.run, options.output, options.steps, **_playing(options, "force"))
    games = f", in which {result['episodes']:,} games ended with a mean score of {readable(result['mean'])}"
    print(f"Wrote {options.output}: {result['steps']:,} steps{games if result['episodes'] else ''}.")


def _outcome(game: dict[str, Any]) -> str:
    return f"a score of {readable(game['score'])}{' when the time limit capped it' * game['capped']}"


def _export(options: argparse.Namespace) -> None:
    dqn.export(options.run, options.output, options.trust_code, best=options.best, force=options.force)
    print(f"Wrote {options.output}. Its output `q` has a row per sample.")


def _report(options: argparse.Namespace) -> None:
    page = dqn.report(options.folder, options.output, labels=dict(options.label))
    print(f"Wrote {page}, with its tables and plots beside it.")


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")  # A label may hold `=` itself, as in `head=reg`.
    if not (old and new):
        raise argparse.ArgumentTypeError(f"{text} should be OLD=NEW")
    return old, new


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dqn", description="Deep Q-learning in PyTorch.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: Any, summary: str, **keys: Any) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary, **keys)
        subparser.set_defaults(command=command)
        return subparser

    raw = argparse.RawDescriptionHelpFormatter
    train = add(
        "train", _train, "Train an agent, or sweep over several.", epilog=TRAIN_EXAMPLES, formatter_class=raw
    )
    resume = add("resume", _resume, "Continue a run, optionally for longer: dqn resume RUN steps=2M")
    evaluate = add("evaluate", _evaluate, "Score a saved agent on whole games.")
    video = add("video", _video, "Record one game as MP4 or GIF.")
    play = add("play", _play, "Watch a saved agent play in a window.")
    collect = add("collect", _collect, "Log a saved agent's play, to learn from with env.data.")
    export = add("export", _export, "Write the Q-network as ONNX.")
    report = add("report", _report, "Make tables and plots of every run under a folder.")
    for subparser, example in ((video, "game.mp4"), (export, "policy.onnx"), (report, "report")):
        subparser.add_argument("-o", "--output", type=Path, default=example, help="(default: %(default)s)")
    for subparser in (resume, evaluate, video, play, collect, export):
        subparser.add_argument("run", metavar="RUN", help="a run folder")
        subparser.add_argument(
            "--trust-code", action="store_true", help="import the code that its config names"
        )
    for subparser in (train, resume):
        subparser.add_argument("overrides", nargs="*", metavar="key=value")
    for subparser in (evaluate, video, play, collect, export):
        subparser.add_argument("--best", action="store_true", help="the best policy, instead of the latest")
    for subparser in (evaluate, video, play, collect):
        subparser.add_argument(
            "overrides", nargs="*", metavar="key=value", help="a variant: env.*, protocol, eval.max_steps"
        )
        subparser.add_argument("--epsilon", type=float, help="share of random actions (default: the run's)")
    for subparser in (evaluate, video, play):
        subparser.add_argument(
            "--search", type=int, default=0, metavar="N", help="look ahead, with N simulations a move"
        )
    for subparser in (video, play):
        subparser.add_argument("--q-values", action="store_true", help="show them beside the game")
    for subparser in (video, play, collect):
        subparser.add_argument("--seed", type=int, default=0, metavar="S")
    for subparser in (video, collect, export):
        subparser.add_argument("--force", action="store_true", help="replace the output if it exists")

    train.add_argument("-m", "--multirun", action="store_true", help="run every combination of the values")
    train.add_argument(
        "--dry-run", action="store_true", help="list the jobs with their time, memory and disk"
    )
    train.add_argument("-cd", "--config-dir", type=Path, help="a folder of your own configs")
    train.add_argument("-cn", "--config-name", default="config", help="a primary config in that folder")
    train.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config, and stop")
    train.add_argument("-i", "--info", nargs="?", const="all", help="print how Hydra composes it, and stop")

    evaluate.add_argument("--episodes", type=int, metavar="N", help="games to play (default: the run's)")
    evaluate.add_argument("--seed", type=int, metavar="S", help="(default: the run's)")
    evaluate.add_argument("--device", default="auto")
    evaluate.add_argument("--json", action="store_true", help="print the result as JSON")

    collect.add_argument("--steps", required=True, metavar="N", help="such as 100k")
    collect.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        help="a .csv, a .parquet, or a folder for a Minari dataset",
    )
    play.add_argument("--episodes", type=int, default=1, metavar="N", help="games to play (default: 1)")
    report.add_argument(
        "--label",
        type=_renaming,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="rename an agent or a task",
    )
    video.add_argument("--max-steps", type=int, metavar="N", help="stop early (default: play the whole game)")

    for subparser in (
        report,
        add("status", lambda options: status(options.folder), "Show one row per run under a folder."),
        add(
            "prune",
            lambda options: prune(options.folder),
            "Delete the checkpoints and replay of finished runs.",
        ),
    ):
        subparser.add_argument("folder", metavar="DIR", type=Path)
    return parser
