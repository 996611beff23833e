"""`publish`: copy a run folder's tables to BigQuery, or its model to Redis."""

from collections.abc import Collection

from basket_spark import terminal
from basket_spark.errors import InputError
from basket_spark.options.publish import BIGQUERY, PublishOptions, TargetOptions
from basket_spark.options.serving import RedisOptions
from basket_spark.options.verbs import Settings
from basket_spark.pipeline.folders import opened
from basket_spark.storage.bigquery_publish import Dataset
from basket_spark.storage.redis_link import Link
from basket_spark.storage.redis_model import pointers
from basket_spark.storage.run_folder import RunFolder


def main(settings: Settings) -> None:
    """Run the verb."""
    targets, redis = settings[TargetOptions], settings[RedisOptions]
    if not targets.to:
        raise InputError("Say where to publish: --to bq://project.dataset or redis://host:port/db.")
    if redis.rollback and any(url.startswith(BIGQUERY) for url in targets.to):
        raise InputError("--rollback is for Redis. BigQuery keeps old rows by time travel.")
    with opened(settings[PublishOptions].out) as folder:
        publish(folder, targets, redis=redis)


def check_targets(targets: TargetOptions, verbs: Collection[str]) -> None:
    """Refuse, before the verbs do their work, what `publish` would refuse after it."""
    for url in targets.to:
        if url.startswith(BIGQUERY):
            Dataset(url, targets.force).check(verbs)
        elif "train" not in verbs:
            raise InputError("Redis takes the model that `train` makes. Give this --to to `train`.")
        else:
            pointers(Link(url))


def publish(
    folder: RunFolder,
    targets: TargetOptions,
    verbs: Collection[str] | None = None,
    redis: RedisOptions | None = None,
) -> None:
    """Publish to each target in turn: what `verbs` wrote, or else all that the folder holds."""
    for url in targets.to:
        if url.startswith(BIGQUERY):
            _to_bigquery(folder, url, targets.force, verbs)
        else:
            from basket_spark.storage import redis_publish

            redis_publish.publish(folder, url, redis or RedisOptions(), force=targets.force)


def _to_bigquery(folder: RunFolder, url: str, force: bool, verbs: Collection[str] | None) -> None:
    runs = [run for run in folder.runs() if verbs is None or run.verb in verbs]
    if not runs:
        raise InputError(
            f"{folder.url} holds no complete run to publish. "
            f"Make one with: basket-spark mine INPUT --out {folder.url}"
        )
    dataset = Dataset(url, force)
    with terminal.step(f"Publishing to {url}"):
        published = dataset.publish(runs)
    terminal.result(f"Published to {url}:")
    terminal.table(["table", "rows", "run_id"], published)
    for name in dataset.left_over(runs):
        terminal.note(f"{name} still holds an earlier run's rows: this run has no such table.")
