"""TensorBoard. Every point is placed at its agent step.

Events are written in the calling thread. TensorBoard's own writer has a thread that fights training for
Python's lock, and opens the file anew for each event.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.custom_scalar import metadata as layout_metadata
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from dqn.runs.files import appending
from dqn.runs.history import EVENTS

LAYOUT = {
    "Score": {
        "Training games": ["episode/return"],
        "Evaluation": ["eval/return", "eval/estimated_return", "eval/logged_return"],
    },
    "Is it healthy?": {
        "Predicted Q and the return that followed": ["health/predicted_q", "health/realised_return"],
        "TD error": ["train/td_error"],
        "Gradient norm": ["train/gradient_norm"],
        "Share of dormant units": ["health/dormant_share"],
        "Share of each action": ["policy/action_"],
    },
    "Progress": {"Exploration": ["train/epsilon"], "Steps a second": ["speed/steps_per_second"]},
}


class Dashboard:
    def __init__(self, folder: Path, restored_steps: int) -> None:
        name = f"{EVENTS}{time.time():.6f}.{os.getpid()}"  # readers take the files in this order
        self._writer = RecordWriter(appending(folder / name))
        self._write(file_version="brain.Event:2")
        # Readers drop the points that a killed run logged after its last save.
        self._write(step=restored_steps + 1 if restored_steps else 0, session_log=SessionLog(status="START"))

    def introduce(self, name: str, config: Mapping[str, Any], hyperparameters: Mapping[str, Any]) -> None:
        """Once a run: the chart layout, the config, and its row in the HParams table."""
        indented = "".join(f"    {line}\n" for line in yaml.safe_dump(config, sort_keys=False).splitlines())
        row = {
            key: value if isinstance(value, int | float) else str(value)
            for key, value in hyperparameters.items()
        }
        for summary in (_layout(), text_pb("config", indented), hparams_pb(row, trial_id=name)):
            self._write(summary=Summary.FromString(summary.SerializeToString()))

    def add(self, step: int, values: Mapping[str, float | None]) -> None:
        points = [{"tag": tag, "simple_value": value} for tag, value in values.items() if value is not None]
        self._write(step=step, summary={"value": points})

    def add_picture(self, step: int, tag: str, encoded: bytes) -> None:
        """A PNG, or an animated GIF."""
        self._write(step=step, summary={"value": [{"tag": tag, "image": {"encoded_image_string": encoded}}]})

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())


def _layout() -> Summary:
    categories = [
        {
            "title": heading,
            "chart": [{"title": title, "multiline": {"tag": tags}} for title, tags in charts.items()],
        }
        for heading, charts in LAYOUT.items()
    ]
    layout = make_tensor_proto(layout_pb2.Layout(category=categories).SerializeToString())
    tag, metadata = layout_metadata.CONFIG_SUMMARY_TAG, layout_metadata.create_summary_metadata()
    return Summary(value=[{"tag": tag, "metadata": metadata, "tensor": layout}])
