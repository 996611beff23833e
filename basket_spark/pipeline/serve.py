"""The verb `serve`."""

from __future__ import annotations

import gc
import os
import socket
from contextlib import ExitStack, suppress

import uvicorn

from basket_spark import terminal
from basket_spark.errors import InputError, RunError
from basket_spark.options.publish import is_redis
from basket_spark.options.serving import FilterOptions, ServeOptions, SourceOptions
from basket_spark.options.verbs import Settings
from basket_spark.recommend.recommender import Recommender
from basket_spark.serving.access import KEY_VARIABLE, Access, is_loopback
from basket_spark.serving.app import create_app
from basket_spark.serving.experiment import Experiment
from basket_spark.serving.lists import read_filters
from basket_spark.serving.routes import Service
from basket_spark.serving.watching import FolderSource
from basket_spark.storage.redis_source import RedisSource
from basket_spark.storage.run_folder import RunFolder


def main(settings: Settings) -> None:
    """Answer HTTP requests until the process is told to stop."""
    options = settings[ServeOptions]
    with ExitStack() as stack:
        service = _service(settings, stack)
        listener = stack.enter_context(_listen(options.host, options.port))
        address, port = listener.getsockname()[:2]
        access = Access(address, os.environ.get(KEY_VARIABLE, "").strip() or None)
        if not (access.key or is_loopback(address)):
            terminal.note(f"Without {KEY_VARIABLE}, only items and carts are served on {address}.")
        app = create_app(service, access)
        gc.freeze()  # else each full collection stalls requests to walk all that was imported
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        terminal.result(f"Serving on {url}; the routes are described at {url}/docs")
        # No access log: URLs name customers.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=10,
        )
        with suppress(KeyboardInterrupt):  # the usual way to stop a server is no failure
            uvicorn.Server(config).run([listener])


def _service(settings: Settings, stack: ExitStack) -> Service:
    url, options = settings[SourceOptions].source, settings[ServeOptions]
    filters, redis = settings[FilterOptions], None
    if is_redis(url):
        redis = RedisSource(url, options.max_events)
        recommender = Recommender(redis)
    else:
        with terminal.step("Reading the model"):
            folder = FolderSource(RunFolder(url))
        stack.enter_context(folder.watched())
        recommender = Recommender(folder)
        if options.experiment:
            terminal.note("Without Redis, visitors get an arm, but nothing is counted.")
    try:
        items = recommender.source.visit().model.items
        recommender = recommender.restricted(**read_filters(filters, items))
    except RunError as error:
        if filters != FilterOptions():  # they are checked against the model
            raise
        terminal.note(f"Not ready yet. {error}")
    experiment = Experiment(options.experiment, options.holdout) if options.experiment else None
    return Service(recommender, redis, experiment)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Set another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
