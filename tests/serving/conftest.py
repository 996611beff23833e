"""A seeded shop's model, a real Redis on loopback, and clients of the HTTP API."""

import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from starlette.testclient import TestClient

from basket_spark import Recommender
from basket_spark.options.publish import is_redis
from basket_spark.options.serving import RedisOptions
from basket_spark.serving.access import Access
from basket_spark.serving.app import create_app
from basket_spark.serving.routes import Service
from basket_spark.storage.redis_publish import publish
from basket_spark.storage.run_folder import RunFolder
from scripts.benchmarks.servers import RedisServer
from tests.serving.shop import grocery, save


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A run folder with the grocery's model. Tests leave it as it is."""
    return save(tmp_path_factory.mktemp("shop"), grocery())


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def redis(redis_server):
    """The shared server, emptied."""
    redis_server.client.flushall()
    return redis_server


@pytest.fixture
def published(redis, shop, capsys):
    """The URL of a Redis that serves the grocery."""
    publish(RunFolder(shop), redis.url, RedisOptions())
    capsys.readouterr()
    return redis.url


@pytest.fixture
def api():
    """Make a client that calls the app in this process, with no socket."""

    def make(source, address="127.0.0.1", key=None, experiment=None):
        recommender = Recommender.load(source)
        service = Service(recommender, recommender.source if is_redis(source) else None, experiment)
        return TestClient(create_app(service, Access(address, key)), "http://localhost")

    return make


@pytest.fixture
def serve(tmp_path):
    """Run `basket-spark serve ARGS` as a process on a free loopback port; yields a client."""

    @contextmanager
    def run(*args, env=None):
        line = [sys.executable, "-m", "basket_spark", "serve", *map(str, args), "--port", "0"]
        log = tmp_path / "serve.log"
        with (
            log.open("w") as errors,
            subprocess.Popen(line, stdout=subprocess.PIPE, stderr=errors, env=env) as process,
        ):
            try:
                said = process.stdout.readline().decode()
                assert said.startswith("Serving on http://127.0.0.1:"), log.read_text()
                url = said.split()[2].rstrip(";")
                with httpx.Client(base_url=url, trust_env=False, timeout=20) as client:
                    client.log = log
                    yield client
            finally:
                process.terminate()

    return run
