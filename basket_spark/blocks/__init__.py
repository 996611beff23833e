"""Distributed Arrow tables: the one bridge between Spark and the kernels."""

from basket_spark.blocks.collection import Blocks, Tables, gather
from basket_spark.blocks.output import Output
from basket_spark.blocks.tasks import plain_errors, shard_count, tally

__all__ = ["Blocks", "Output", "Tables", "gather", "plain_errors", "shard_count", "tally"]
