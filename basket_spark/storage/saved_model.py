"""The trained model of a run folder, read into memory."""

from collections.abc import Sequence

import pyarrow.compute as pc

from basket_spark.options.inputs import LineOptions
from basket_spark.options.serving import KINDS
from basket_spark.recommend.memory import MemoryModel
from basket_spark.storage.saved_run import SavedRun

_READING = ("action_weights", "search_bonus", "merge_case")  # they hold for requests too


def read_model(run: SavedRun, history: bool = True, kinds: Sequence[str] = KINDS) -> MemoryModel:
    """The model of a `train` run, with or without its customers, with these kinds of neighbors."""
    neighbors = run.read("neighbors", ["item", "kind", "neighbor", "score", "source"])
    trained = run.manifest.get("settings", {})
    reading = LineOptions.pick({n: trained[n] for n in _READING if n in trained})
    carried = {name: getattr(reading, name) for name in _READING}
    carried["action_weights"] = reading.weights_of_actions()
    return MemoryModel(
        neighbors if kinds == KINDS else neighbors.filter(pc.field("kind").isin(kinds)),
        run.read("popular"),
        run.read("history") if history and run.has("history") else None,
        run.manifest["model"] | carried,
        run.id,
    )
