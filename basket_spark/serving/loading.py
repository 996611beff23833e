"""The public `Recommender`: the one scoring implementation, and where its model comes from."""

from __future__ import annotations

import os
from typing import Self

from basket_spark.options.publish import is_redis
from basket_spark.recommend import recommender
from basket_spark.storage.redis_source import RedisSource
from basket_spark.storage.run_folder import RunFolder
from basket_spark.storage.saved_model import read_model


class Recommender(recommender.Recommender):
    """Recommendations for an item, a cart or a customer, with no Spark and no JVM."""

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """Open a run folder or a Redis URL.

        A folder's model is read into memory once. With Redis, each call uses the model that is
        published at that moment, with live events and stock.
        """
        if not is_redis(source):
            return cls(RunFolder(source).consistently("train", read_model))
        redis = RedisSource(str(source))
        redis.visit()  # a wrong URL shows here, not at the first request
        return cls(redis)
