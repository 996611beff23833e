"""Events, logins, stock, deletion and conversion tests, on a real Redis."""

import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

from basket_spark import Recommender
from basket_spark.serving.experiment import Experiment, difference, rate
from basket_spark.storage import redis_publish
from basket_spark.storage.redis_live import open_live
from tests.serving.shop import ODD, grocery, names, random_shop, save, tables

LIST = "/v1/recommendations"


@pytest.fixture
def client(api, published):
    return api(published)


def send(client, **event):
    answer = client.post("/v1/events", json=event)
    assert answer.json() == {"recorded": 1}


def test_an_event_counts_in_the_next_request_on_every_server(client, published):
    send(client, session=ODD[1], item="flour")
    first = client.get(LIST, params={"session": ODD[1]}).json()["items"][0]
    assert (first["item"], first["source"], first["because"]) == ("sugar", "recent", ["flour"])
    assert "flour" not in names(Recommender.load(published).for_customer(session=ODD[1]))
    assert names(client.get(LIST, params={"customer": ODD[1], "k": 1})) == ["milk"]


def test_what_a_customer_just_did_outweighs_their_history(client):
    assert names(client.get(f"{LIST}?customer=ann&k=1")) == ["bread"]
    send(client, customer="ann", item="flour")
    assert names(client.get(f"{LIST}?customer=ann&k=1")) == ["sugar"]


def test_stronger_and_newer_actions_count_for_more(client, redis):
    send(client, session="s", item="bread", action="Purchase")
    send(client, session="s", item="flour", action="view")
    assert names(client.get(f"{LIST}?session=s&k=1")) == ["jam"]
    key = "basket_spark:events:session:s"
    redis.client.zadd(key, {redis.client.zrange(key, 0, 0)[0]: time.time() - 5 * 86_400})
    assert names(client.get(f"{LIST}?session=s&k=1")) == ["sugar"]


def test_actions_may_be_spelt_as_in_a_training_log(client, published):
    send(client, session="s", item="milk", action="add_to_cart")
    assert Recommender.load(published).source.visit(None, "s").events == [("milk", 3, 0)]


@pytest.mark.parametrize("repeats", [True, False])
def test_nothing_of_a_long_visit_is_recommended_back(api, command, redis, tmp_path, repeats):
    model = random_shop(3)
    command("publish", save(tmp_path, model), "--to", redis.url)
    client, items = api(redis.url), model["popular"]["item"].to_pylist()
    client.post("/v1/events", json=[{"session": "s", "item": item} for item in items[:30]])
    found = names(client.get(LIST, params={"session": "s", "k": 40, "repeats": repeats}))
    assert sorted(found) == sorted(items[30:])


def test_actions_weigh_what_they_did_in_training(client, command, published, tmp_path):
    settings = {"action_weights": ["share=7"], "search_bonus": 2}
    command("publish", save(tmp_path, grocery(), settings=settings), "--to", published)
    send(client, session="s", item="milk", action="share", search=True)
    assert Recommender.load(published).source.visit(None, "s").events == [("milk", 9, 0)]


def test_a_history_is_capped_expires_and_takes_a_resent_event_once(client, redis):
    events = [{"customer": "c", "item": f"i{number}"} for number in range(250)]
    assert client.post("/v1/events", json={"events": events}).json() == {"recorded": 250}
    kept = redis.client.zrange("basket_spark:events:customer:c", 0, -1)
    assert len(kept) == 200 and b'"i50"' in kept[0] and b'"i249"' in kept[-1]
    assert redis.client.ttl("basket_spark:events:customer:c") > 0
    for _ in range(2):
        send(client, session="s", item="milk", id="click-1")
    assert redis.client.zcard("basket_spark:events:session:s") == 1


@pytest.mark.parametrize(
    "bad",
    [{"item": "milk"}, {"session": "s", "item": " "}, {"session": "s", "item": "a", "action": "x"}],
)
def test_a_batch_with_one_bad_event_records_nothing(client, redis, bad):
    assert client.post("/v1/events", json=[{"session": "s", "item": "a"}, bad]).status_code == 422
    assert not redis.client.keys("*:events:*")


def test_an_event_that_redis_refuses_is_not_acknowledged(client, redis):
    redis.client.config_set("maxmemory", 1)
    try:
        assert client.post("/v1/events", json={"session": "s", "item": "a"}).status_code == 503
    finally:
        redis.client.config_set("maxmemory", 0)


def test_merging_a_session_happens_once_however_often_it_is_asked(client, published):
    send(client, session="s", item="flour")
    send(client, customer="new", item="bread")
    before = client.get(f"{LIST}?customer=new&session=s").json()
    live = Recommender.load(published).source.live
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: live.merge("s", "new"), range(4))) == [0, 0, 0, 1]
    assert client.post("/v1/merge", json={"session": "s", "customer": "new"}).json() == {
        "merged": 0
    }
    assert client.get(f"{LIST}?customer=new").json() == before
    assert client.get(f"{LIST}?session=s").json() == client.get(LIST).json()


def test_stock_takes_effect_at_once_and_outlasts_a_publish(client, command, shop, published):
    store = Recommender.load(published)
    client.post("/v1/stock", json={"out_of_stock": ["sugar", "milk", "new"]})
    command("publish", shop, "--to", published)
    found = names(store.for_item("flour", pins=["milk"]))
    assert len(found) == 10 and not {"sugar", "milk"} & set(found)
    assert names(store.rerank(["new", "milk", "jam"])) == ["jam"]
    assert client.post("/v1/stock", json={"in_stock": "sugar"}).json() == {"out_of_stock": 2}
    assert names(store.for_item("flour", 1)) == ["sugar"]


def test_a_deleted_customer_is_in_no_key_and_does_not_come_back(
    api, command, shop, published, redis
):
    client = api(published, experiment=Experiment("t", 0))
    command("publish", shop, "--to", published)
    send(client, customer="bob", item="flour")
    client.get(f"{LIST}?customer=bob")
    assert client.delete("/v1/customers?customer=bob").json() == {"deleted": True}
    redis.client.config_set("rdbcompression", "no")
    store = Recommender.load(published)
    for again in (["--rollback"], []):
        assert not any(b"bob" in key + redis.client.dump(key) for key in redis.client.keys("*"))
        command("publish", shop, "--to", published, *again)
        assert store.for_customer("bob") == store.best_sellers()
        assert [match.customer for match in store.audience("milk", 2)] == ["ann", "ü/:*"]
    assert "Found no data" in command("forget", published, "--customer", "bob").out
    assert "Deleted" in command("forget", published, "--customer", "ann").out


@pytest.mark.parametrize("part", ["history", "customers", "buyers", "meta"])
def test_a_customer_deleted_at_any_point_of_a_publish_is_gone(
    command, shop, published, monkeypatch, part
):
    commands = redis_publish._commands

    def interrupted(new, model):
        for one in commands(new, model):
            yield one
            if one[1] == new.key(part):
                open_live(published).forget("bob")

    monkeypatch.setattr(redis_publish, "_commands", interrupted)
    assert command("publish", shop, "--to", published).code == 0
    store = Recommender.load(published)
    assert store.for_customer("bob") == store.best_sellers()
    assert [match.customer for match in store.audience("milk", 2)] == ["ann", "ü/:*"]


def test_a_new_shop_trains_its_first_model_on_exported_events(
    client, cli, redis, published, tmp_path
):
    redis.client.flushall()
    for number in range(6):
        visitor = {"customer" if number % 2 else "session": f"v:{number}"}
        pair = ("tea", "007") if number < 4 else ("soap", "sponge")
        send(client, item=pair[0], action="cart", search=True, **visitor)
        send(client, item=pair[1], action="purchase", **visitor)
    path = tmp_path / "events.parquet"
    assert "12 events" in cli("events", published, "--to", path).out
    assert cli("events", published, "--to", path).code == 2
    assert set(pq.read_table(path)["customer_id"].to_pylist()) == {None, "v:1", "v:3", "v:5"}
    trained = cli("train", path, "--out", tmp_path / "run")
    assert trained.code == 0, trained.err
    assert Recommender.load(tmp_path / "run").for_item("tea", 1)[0][::2] == ("007", "baskets")


def test_live_verbs_ask_for_the_servers_redis(command, shop, redis):
    assert "needs a Redis URL" in command("conversions", shop).err
    assert command("forget", redis.url, "--customer", "ann").code == 2
    assert not redis.client.keys()


def test_arms_are_stable_fair_and_independent_between_tests():
    first, second = ([Experiment(name, 0.2).arm(str(n)) for n in range(10_000)] for name in "ab")
    both = sum(pair == ("best_sellers",) * 2 for pair in zip(first, second, strict=True))
    assert binomtest(first.count("best_sellers"), 10_000, 0.2).pvalue > 0.01
    assert binomtest(both, 10_000, 0.04).pvalue > 0.01


def test_intervals_match_scipy_and_newcombes_example():
    for buyers, visitors in ((0, 10), (7, 90), (10, 10)):
        expected = binomtest(buyers, visitors).proportion_ci(method="wilson")
        assert rate(buyers, visitors)[1:] == pytest.approx(tuple(expected))
    assert difference(rate(56, 70), rate(48, 80)) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_a_conversion_test_counts_each_visitor_once_and_only_later_purchases(
    api, command, shop, published
):
    client, offline = (api(s, experiment=Experiment("june", 0.5)) for s in (published, shop))
    send(client, session="0", item="milk", action="purchase")  # before their exposure
    arms = {}
    for session in [*map(str, range(40))] * 2:
        url = f"{LIST}?item=flour&session={session}"
        answer = client.get(url).json()
        assert (
            arms.setdefault(session, answer["arm"])
            == answer["arm"]
            == offline.get(url).json()["arm"]
        )
        assert (answer["items"][0]["source"] == "best_sellers") == (answer["arm"] == "best_sellers")
    model = [session for session, arm in arms.items() if arm == "model" and session != "0"]
    for session in model[:10]:
        send(client, session=session, item="milk", action="purchase")
        send(client, session=session, item="jam", action="purchase")
    for session in model[10:12]:  # these log in first, and keep their arm
        client.post("/v1/merge", json={"session": session, "customer": f"c{session}"})
        assert client.get(f"{LIST}?customer=c{session}").json()["arm"] == "model"
        send(client, customer=f"c{session}", item="milk", action="purchase")
    assert "arm" not in client.get(f"{LIST}?item=flour").json()

    lines = [line.split() for line in command("conversions", published).out.splitlines()]
    held = list(arms.values()).count("best_sellers")
    assert lines[2][:4] == ["model", str(40 - held), "12", f"{12 / (40 - held):.2%}"]
    assert lines[3][:4] == ["best_sellers", str(held), "0", "0.00%"]
    assert "better" in lines[4]
    assert "It has: june" in command("conversions", published, "--experiment", "july").err


def test_a_resent_purchase_from_before_the_test_is_no_conversion(api, published):
    client = api(published, experiment=Experiment("june", 0))
    purchase = {"session": "s", "item": "milk", "action": "purchase", "id": "1"}
    send(client, **purchase)
    client.get(f"{LIST}?item=flour&session=s")
    send(client, **purchase)
    assert open_live(published).outcomes("june") == {("model", False): 1}


@pytest.mark.parametrize(
    ("trained", "asked"), [("17850.0", 17850), ("17850", "17850.0"), ("A 1", "Ａ\u00a01")]
)
def test_an_id_is_found_and_forgotten_as_the_shop_spells_it(
    command, redis, tmp_path, trained, asked
):
    links = [("a", "together", "B X", 1.0, "baskets")]
    model = tables([("z", None, 9), ("a", None, 2), ("B X", None, 1)], links, [(trained, "a", 1.0)])
    assert command("publish", save(tmp_path, model), "--to", redis.url).code == 0
    for source in (tmp_path, redis.url):
        shop = Recommender.load(source)
        assert names(shop.for_customer(asked, 1, repeats=False)) == ["B X"]
        assert names(shop.for_item("ａ", 1)) == ["B X"]
        assert names(shop.for_item("a", 1, block=["B\u00a0X"])) == ["z"]
        assert shop.similar_customers(asked) == []
    assert "Deleted" in command("forget", redis.url, "--customer", asked).out
    assert command("publish", tmp_path, "--to", redis.url, "--force").code == 0
    assert names(shop.for_customer(trained, 1, repeats=False)) == ["z"]
