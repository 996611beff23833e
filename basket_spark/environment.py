"""What started this process, and so where its Spark session comes from."""

import os


def submitted() -> bool:
    """Whether spark-submit started it."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def connected() -> bool:
    """Whether it is pointed at a Spark Connect server."""
    return "SPARK_REMOTE" in os.environ
