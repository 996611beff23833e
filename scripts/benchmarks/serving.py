"""Serving the Complete Journey model: in process, over HTTP, and while it is republished.

The carts are ten items of real baskets. The load comes from this process, so on two cores it
competes with the server and with Redis. Needs redis-server on PATH.
"""

from __future__ import annotations

import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from basket_spark import Recommender
from basket_spark.storage.run_folder import RunFolder
from benchmarks.data import JOURNEY, generated
from benchmarks.harness import chosen, print_table, scratch
from benchmarks.load import Reply, load
from benchmarks.servers import RedisServer

COMMAND = [sys.executable, "-m", "basket_spark"]
CARTS = 20_000
SECONDS = 4


def main(argv: Sequence[str]) -> None:
    cases = {"library": library, "http": http, "publish": publish}
    for name in chosen(argv, cases):
        cases[name]()


def library() -> None:
    """`for_cart` in process, reasons included."""
    _model()  # trains it, the first time
    started = time.perf_counter()
    store = Recommender.load(_model())
    print(f"\nLoading {_links(_model()):,} neighbors: {time.perf_counter() - started:.1f} s")
    calls: dict[str, Callable[[list[int], int], object]] = {
        "for_cart, 10 items": lambda cart, _: store.for_cart(cart),
        "with the customer's history": lambda cart, who: store.for_cart(cart, customer=who),
        "other categories, 2 of each": lambda cart, _: store.for_cart(
            cart, other_categories=True, per_category=2
        ),
        "for_item": lambda cart, _: store.for_item(cart[0]),
        "for_customer": lambda _, who: store.for_customer(who),
    }

    def row(name: str) -> list[str]:
        times = []
        for cart, customer in _carts()[:3000]:
            started = time.perf_counter()
            calls[name](cart, customer)
            times.append(time.perf_counter() - started)
        return [name, *(f"{1000 * np.percentile(times, p):.3f} ms" for p in (50, 99))]

    print_table(["In process", "Median", "p99"], map(row, calls))


def http() -> None:
    """One worker's most requests a second, and its latency at a fixed rate."""
    plain, personal = _paths("/v1/recommendations"), _paths("/v1/recommendations", customer=True)
    peers = [sys.executable, str(Path(__file__).with_name("serving_peers.py"))]
    with RedisServer() as redis:
        took = _publish(_model(), redis.url)
        used = redis.client.info("memory")["used_memory"] / 1e6
        print(f"\nPublishing {_links(_model()):,} neighbors: {took:.1f} s, {used:.0f} MB in Redis")

        def rows() -> Iterator[list[str]]:
            with _server(*peers, redis.url) as port:
                yield _measure("An empty FastAPI route", port, ["/empty"], 1500)
                yield _measure("Scoring by ZUNIONSTORE", port, _paths("/zunionstore"), 750)
                summed = _first_answers(port, _paths("/zunionstore"))
            answers = []
            for name, source, rate in (("Run folder", _model(), 1500), ("Redis", redis.url, 750)):
                with _server(*COMMAND, "serve", source, "--port", 0) as port:
                    yield _measure(name, port, plain, rate)
                    yield _measure(f"{name}, with a customer", port, personal, 750)
                    answers.append(_first_answers(port, plain) + _first_answers(port, personal))
            if answers[0] != answers[1] or not all(answers[0]):
                raise SystemExit("The run folder and Redis gave different or empty answers.")
            shared = statistics.mean(
                len({one["item"] for one in ours} & {one["item"] for one in theirs})
                for ours, theirs in zip(answers[0], summed, strict=False)
            )
            print(f"\nBoth sources answer alike; ZUNIONSTORE finds {shared:.1f} of their 10 items.")

        print_table(["One worker", "Requests a second", "At this rate", "Median", "p99"], rows())


def publish() -> None:
    """Publishing a million neighbors: idle, under load, and killed half-way under load."""
    with scratch() as folder, RedisServer() as redis:
        models = [_million(folder / str(power), power) for power in (1, 2)]
        idle = _publish(models[0], redis.url)
        keys, paths = redis.client.dbsize(), _paths("/v1/recommendations", customer=True)[:2000]
        paths[::2] = _paths("/v1/recommendations")[:2000:2]
        stores = {store.for_cart([]).run_id: store for store in map(Recommender.load, models)}

        def killed() -> float:
            started, before = time.perf_counter(), redis.client.dbsize()
            line = [*COMMAND, "publish", models[0], "--to", redis.url]
            with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
                while redis.client.dbsize() < before + keys / 2 and process.poll() is None:
                    time.sleep(0.01)
                process.kill()
            if not redis.client.exists("basket_spark:publishing"):
                raise SystemExit("The publish ended before it could be killed.")
            return time.perf_counter() - started

        def whole(reply: Reply) -> str | None:
            """The run that gives exactly this answer, if the answer names it."""
            answer, (cart, customer) = orjson.loads(reply.body), _carts()[reply.place]
            store = stores[answer["run_id"]]
            expected = store.for_cart(cart, customer=customer if reply.place % 2 else None)
            same = orjson.loads(orjson.dumps([r._asdict() for r in expected])) == answer["items"]
            return answer["run_id"] if same else None

        def row(name: str, work: Callable[[], float]) -> list[object]:
            with ThreadPoolExecutor(1) as pool:
                task = pool.submit(lambda: (work(), time.sleep(1))[0])
                replies, _ = load(port, paths, lambda _: not task.done(), 750)
            good = [reply for reply in replies if reply.status == 200]
            runs = Counter(map(whole, good))
            counts = [len(replies), len(replies) - len(good), runs.pop(None, 0), len(runs)]
            return [name, f"{task.result():.1f} s", *counts, _latency(replies, 99)]

        steps = {
            "Republish under load": lambda: _publish(models[1], redis.url),
            "Killed half-way under load": killed,
            "The next publish under load": lambda: _publish(models[0], redis.url),
        }
        print(f"\nPublishing {_links(models[0]):,} neighbors, the whole command: {idle:.1f} s")
        header = ["At 750 requests a second", "Time", "Requests", "Errors", "Mixed", "Runs seen"]
        with _server(*COMMAND, "serve", redis.url, "--port", 0) as port:
            print_table([*header, "p99"], (row(*step) for step in steps.items()))


def _model() -> Path:
    def train(out: Path) -> None:
        line = [
            "train",
            JOURNEY / "transactions.parquet",
            "--catalog",
            JOURNEY / "products.parquet",
        ]
        subprocess.run([*COMMAND, *line, "--out", out], check=True, stdout=subprocess.DEVNULL)

    return generated("journey_model", train)


def _links(out: Path) -> int:
    return RunFolder(out).run("train").manifest["rows"]["neighbors"]


def _million(out: Path, power: int) -> Path:
    """The model with its million best-ranked neighbors, and scores and weights to a power."""
    run = RunFolder(_model()).run("train")
    neighbors, history = run.read("neighbors"), run.read("history")
    neighbors = neighbors.filter(pc.field("kind") == "together")
    neighbors = neighbors.take(np.sort(np.argsort(neighbors["rank"], kind="stable")[:1_000_000]))

    def raised(table: pa.Table, name: str) -> pa.Table:
        return table.set_column(
            table.schema.get_field_index(name), name, pc.power(table[name], power)
        )

    with RunFolder(out).replace("train", overwrite=False) as new:
        new.write("neighbors", raised(neighbors, "score"))
        new.write("history", raised(history, "weight"))
        new.write("popular", run.read("popular"))
        new.commit({"model": run.manifest["model"]})
    return out


@cache
def _carts() -> list[tuple[list[int], int]]:
    columns = ["basket_id", "household_id", "product_id"]
    lines = pq.read_table(JOURNEY / "transactions.parquet", columns=columns)
    baskets = lines.group_by(columns[:2], use_threads=False).aggregate([("product_id", "list")])
    baskets = baskets.filter(pc.list_value_length(baskets["product_id_list"]).to_numpy() >= 10)
    random = np.random.default_rng(0)
    return [
        (random.choice(row["product_id_list"], 10, replace=False).tolist(), row["household_id"])
        for row in baskets.take(random.choice(len(baskets), CARTS, replace=False)).to_pylist()
    ]


def _paths(route: str, customer: bool = False) -> list[str]:
    return [
        f"{route}?{'&'.join(f'item={item}' for item in cart)}" + f"&customer={who}" * customer
        for cart, who in _carts()
    ]


def _publish(out: Path, url: str) -> float:
    started = time.perf_counter()
    subprocess.run([*COMMAND, "publish", out, "--to", url], check=True, capture_output=True)
    return time.perf_counter() - started


@contextmanager
def _server(*line: object) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, line)), stdout=subprocess.PIPE, stderr=quiet) as process:
        try:
            port = int(re.search(rb":(\d+);", process.stdout.readline())[1])
            load(port, ["/healthz"], lambda elapsed: elapsed < 0.2, connections=1)
            yield port
        finally:
            process.terminate()


def _measure(name: str, port: int, paths: Sequence[str], rate: int) -> list[str]:
    """With no warm-up: the fixed rate goes first, on the second half of the carts."""
    paced, _ = load(port, paths[len(paths) // 2 :], lambda elapsed: elapsed < SECONDS, rate)
    flat_out, took = load(port, paths, lambda elapsed: elapsed < SECONDS)
    if any(reply.status != 200 for reply in flat_out + paced):
        raise SystemExit(f"{name}: some requests failed.")
    return [
        name,
        f"{len(flat_out) / took:,.0f}",
        f"{rate:,}",
        *(_latency(paced, p) for p in (50, 99)),
    ]


def _first_answers(port: int, paths: Sequence[str]) -> list[list[dict]]:
    left = iter(range(200, -1, -1))
    replies, _ = load(port, paths, lambda _: next(left) > 0, connections=1)
    return [orjson.loads(reply.body)["items"] for reply in replies]


def _latency(replies: Sequence[Reply], percentile: int) -> str:
    return f"{1000 * np.percentile([reply.seconds for reply in replies], percentile):.1f} ms"
