"""The dashboard in Chromium, against the tables that it was made from."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from basket_spark.report import highlights, page_data
from tests.report.shop import PRODUCTS, run, table

COLUMNS = {"lift": "lift", "confidence": "confidence", "support": "pair_support", "llr": "llr"}


def search(page, text, box="#search"):
    page.fill(box, text)
    page.press(box, "Enter")


def rows(page, within="main", everything=True):
    """The list's rows: `names`, `ids`, the `words`, and the text of each measure."""
    more = page.locator(f"{within} .more:visible")
    while everything and more.count():
        more.dispatch_event("click")
    return page.eval_on_selector_all(
        f"{within} li.row",
        """(rows) => rows.map((row) => {
            const texts = (css) => [...row.querySelectorAll(css)].map((n) => n.textContent);
            const cells = [...row.querySelectorAll("[data-measure]")];
            return {names: texts(".name"), ids: texts(".id"), words: texts(".words")[0],
                ...Object.fromEntries(cells.map((n) => [n.dataset.measure, n.textContent]))};
        })""",
    )


def first_names(page, count):
    return [row["names"][0] for row in rows(page, "#item", everything=False)[:count]]


def shows(text, value):
    """Whether the text is the value, to the digits that it has."""
    digits = re.sub("[,%×]", "", text).replace("−", "-")
    error = abs(float(digits) - value * (100 if "%" in text else 1))
    return error <= 0.5001 * 10.0 ** -len(digits.partition(".")[2])


def dots(page):
    return page.evaluate("document.querySelector('.js-plotly-plot').data[0]")


def test_flours_partners_are_the_known_ones_with_the_tables_figures(visit, groceries):
    page = visit(groceries)
    search(page, "FLOUR")
    sentence = "49 of the 171 baskets with flour also had sugar, 8.5 times chance"
    expect(page.locator("#item li.row .words").first).to_have_text(sentence)
    page.click("[data-sort=lift]")
    assert first_names(page, 2) == ["sugar", "baking powder"]
    page.click("[data-sort=support]")
    assert first_names(page, 1) == ["whole milk"]

    pairs = table(groceries, "pairs").query("item_1 == 'flour'").set_index("item_2")
    for measure, column in COLUMNS.items():
        page.click(f"[data-sort={measure}]")
        shown = rows(page, "#item")
        expected = pairs.loc[[row["names"][0] for row in shown], column]
        assert len(shown) == len(pairs) and expected.is_monotonic_decreasing
        assert all(map(shows, [row[measure] for row in shown], expected))


def test_flukes_do_not_lead_the_default_order(visit, groceries):
    page, pairs = visit(groceries), table(groceries, "pairs").sort_values("llr", ascending=False)
    flukes = pairs.drop_duplicates("item_1").query("pair_count < 10")
    solid = pairs.query("pair_count >= 10 and llr >= 10.83").drop_duplicates("item_1")
    cases = flukes.merge(solid, on="item_1", suffixes=("_fluke", "_solid"))
    assert len(cases)
    for case in cases.itertuples():
        search(page, case.item_1)
        assert first_names(page, 1) == [case.item_2_solid]
        page.click("[data-sort=llr]")
        expect(page.locator("#item li.row").first.locator(".tag")).to_have_text("few baskets")
        page.click("[data-sort=best]")


def test_the_map_has_each_items_dot_and_a_click_opens_it(visit, groceries):
    page = visit(groceries)
    items = table(groceries, "items").dropna().sort_values(["count", "item"], ascending=[0, 1])
    drawn = dots(page)
    assert drawn["x"] == pytest.approx(list(items.max_lift), rel=0.01)
    assert drawn["y"] == pytest.approx(list(items.mean_pair_support), rel=0.01)
    assert drawn["marker"]["size"] == sorted(drawn["marker"]["size"], reverse=True)

    place = list(items.item).index("pickled vegetables")
    box = page.locator(".trace >> nth=0").locator(".point").nth(place).bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    expect(page.locator(".tooltip")).to_contain_text("pickled vegetables")
    expect(page.locator(".tooltip")).to_contain_text(f"lift {items.max_lift.iloc[place]:.1f}×")
    page.mouse.click(*centre)
    expect(page.locator("#item h2")).to_have_text("pickled vegetables")


def test_pairs_that_avoid_each_other_are_listed(visit, groceries):
    page = visit(groceries, "pairs")
    page.get_by_role("button", name="Avoid each other").click()
    shown = rows(page)
    assert 2 * len(shown) == len(table(groceries, "pairs").query("llr <= -10.83"))
    assert (shown[0]["names"], shown[0]["llr"]) == (["canned beer", "whole milk"], "−101.9")
    assert "0.45 times chance" in shown[0]["words"]


def test_a_cart_gets_what_the_rules_table_suggests(visit, groceries):
    page, cart = visit(groceries, "cart"), {"flour", "sugar", "whole milk"}
    for item in cart:
        search(page, item, "#cart-search")
    rules = table(groceries, "rules")
    rules = rules[rules.antecedent.map(cart.issuperset) & ~rules.consequent.isin(cart)]
    rules = rules[rules.llr > 0].assign(strong=lambda r: (r["count"] >= 10) & (r.llr >= 10.83))
    best = rules.sort_values(["strong", "llr"], ascending=False).drop_duplicates("consequent")
    shown = rows(page, "#suggestions")
    assert [row["names"][0] for row in shown] == list(best.consequent)
    assert all(map(shows, [row["confidence"] for row in shown], best.confidence))
    page.locator("#cart .chosen", has_text="flour").click()
    assert not any("with flour" in row["words"] for row in rows(page, "#suggestions"))


def test_it_works_by_keyboard_alone(visit, groceries):
    page = visit(groceries)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", *"milk", "ArrowDown", "Enter")
    expect(page.locator("#item h2")).to_have_text("butter milk")
    press("ControlOrMeta+a", *"flour", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter")
    assert first_names(page, 1) == ["whole milk"]
    press("Tab", "Tab", "Enter")
    expect(page.locator("#item h2:focus")).to_have_text("whole milk")
    press("Shift+Tab", "Shift+Tab", "ArrowRight")
    expect(page.locator("[role=tab]:focus[aria-selected=true]")).to_have_text("Pairs and bundles")
    page.go_back()
    expect(page.locator("#item h2")).to_have_text("whole milk")


@pytest.mark.parametrize("width", [1400, 360])
def test_names_show_as_text_on_every_tab_and_nothing_overflows(visit, shop, width):
    page = visit(shop, width=width)
    assert page.title() == page.text_content("h1") == "<i>Q1 & $x</i>"
    for sku, (name, _) in list(PRODUCTS.items())[:6]:
        search(page, sku)
        assert page.text_content("#item h2") == f"{name} {sku}"
    search(page, "</script")
    assert page.text_content(".annotation-text") == "</script><b>x"
    search(page, "creme")
    expect(page.locator("#item h2 .id")).to_have_text("cafe")
    assert page.get_by_role("tab").count() == 7
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert page.locator("b, tspan[style*=bold]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert not re.search("NaN|undefined|null", page.inner_text("main"))


def test_the_page_and_the_sheet_say_the_same_sentences(visit, shop):
    page = visit(shop)
    sheet = pd.read_csv(shop / "cross-sell.csv", dtype=str, keep_default_na=False)
    for sku, partners in sheet.groupby("Product id"):
        search(page, sku)
        shown = rows(page, "#item", everything=False)[: len(partners)]
        assert [row["words"] for row in shown] == list(partners["In words"])
    pair = table(shop, "pairs").query("item_1 == 'figs' and item_2 == 'oats'").iloc[0]
    search(page, "figs")
    assert rows(page, "#item")[0]["words"].endswith(f"({pair.customer_count} customers)")


def test_filters_narrow_pairs_and_bundles_as_they_would_the_tables(visit, shop):
    page, pairs = visit(shop, "pairs"), table(shop, "pairs").query("llr > 0")

    def assert_shows(expected):
        assert {frozenset(row["ids"]) for row in rows(page)} == set(map(frozenset, expected))
        assert len(expected)

    page.get_by_label("Minimum count").fill("50")
    page.get_by_label("Category", exact=True).select_option(label="Dairy")
    pairs = pairs.query("pair_count >= 50 and item_1_category == 'Dairy'")
    assert_shows(pairs[["item_1", "item_2"]].values)
    page.get_by_label("Other categories only").check()
    assert_shows(pairs.query("item_2_category != 'Dairy'")[["item_1", "item_2"]].values)
    page.get_by_label("Other categories only").uncheck()
    page.get_by_role("button", name="Bundles").click()
    sets = table(shop, "itemsets").query("size > 2 and count >= 50")["items"]
    assert_shows([items for items in sets if any(PRODUCTS[sku][1] == "Dairy" for sku in items)])


def test_a_few_customers_habit_leads_neither_the_bundles_nor_the_cart(visit, shop, tmp_path):
    out = shutil.copytree(shop, tmp_path / "run")
    for part in (out / "pairs").glob("*.parquet"):
        pairs = pd.read_parquet(part)
        pairs.loc[
            pairs.item_1.isin(["NA", "cafe"]) & pairs.item_2.isin(["NA", "cafe"]), "customer_count"
        ] = 2
        pairs.to_parquet(part)
    run("report", out)
    page = visit(out, "pairs")
    page.get_by_role("button", name="Bundles").click()
    habits = [{"NA", "cafe"} <= set(row["ids"]) for row in rows(page)]
    assert any(habits) and habits == sorted(habits)
    assert page.locator(".tag", has_text="few customers").count() == sum(habits)
    page.click("#tab-cart")
    for sku in ("NA", "007"):
        search(page, sku, "#cart-search")
    cafe = next(row for row in rows(page, "#suggestions") if row["ids"] == ["cafe"])
    assert PRODUCTS["NA"][0] not in cafe["words"]


def test_the_heat_map_counts_strong_pairs_and_leads_to_them(visit, shop):
    page = visit(shop, "categories")
    strong = table(shop, "pairs").query("pair_count >= 10 and customer_count >= 5 and llr >= 10.83")
    expected = strong.groupby(["item_1_category", "item_2_category"]).size()
    names = page.locator(".ytick text").all_text_contents()
    cells = page.evaluate("document.querySelector('.js-plotly-plot').data[1]")
    shown = zip(cells["x"], cells["y"], cells["text"], strict=True)
    found = {(names[x], names[y]): int(text) * (1 + (x == y)) for x, y, text in shown}
    assert found == expected.to_dict()
    page.locator(".spread button", has_text="Produce").click()
    assert all(
        {PRODUCTS[sku][1] for sku in row["ids"]} == {"Produce", "Pantry"} for row in rows(page)
    )
    assert rows(page)


def test_trained_neighbors_come_with_their_source(visit, shop):
    page, neighbors = visit(shop), table(shop, "neighbors").sort_values("rank")
    for sku, kind, source in [
        ("figs", "together", "learned from baskets"),
        ("figs", "similar", "by catalogue text"),
        ("unsold", "together", "borrowed from similar items"),
    ]:
        search(page, sku)
        expected = neighbors[(neighbors.item == sku) & (neighbors.kind == kind)].neighbor
        expect(page.locator(f"[data-kind={kind}] .tag")).to_have_text(source)
        most = 10 if kind == "together" else 5
        expect(page.locator(f"[data-kind={kind}] .id")).to_have_text(list(expected[:most]))


def test_the_back_test_and_the_ledger_match_the_run(visit, shop):
    page, metrics = visit(shop, "backtest"), table(shop, "metrics")
    for row in metrics.dropna(subset="low").itertuples():
        cell = f"[data-task={row.task}] [data-method={row.method}] [data-metric={row.metric}]"
        texts = re.split("[\n–]", page.inner_text(cell))
        assert all(map(shows, texts, [row.value, row.low, row.high]))
    cart = metrics.query("task == 'cart' and metric == 'hit_rate' and method == 'ridge'").iloc[0]
    verdict = page.inner_text(".verdict")
    assert f"is {cart.verdict} than best-sellers" in verdict and f"{cart.value:.1%}" in verdict
    page.click("#tab-about")
    lines = table(shop, "items")["count"].sum()
    expect(page.locator("[data-verb=mine] tr", has_text="Used")).to_have_text(f"Used{lines:,}")
    expect(page.locator("#left-out")).to_contain_text("No item, pair, rule or bundle")


def test_compare_finds_the_planted_changes_first(visit, shop):
    page = visit(shop, "changes")
    for kind, pair in {
        "new": {"figs", "oats"},
        "lost": {"kale", "rice"},
        "rising": {"leek", "salt"},
        "falling": {"lime", "soda"},
    }.items():
        first = page.locator(f"[data-change={kind}] li").first
        assert set(first.locator(".id").all_text_contents()) == pair
    steady = page.locator("[data-change] li", has_text="=1+1").filter(has_text="</script>")
    assert steady.count() == 0


def test_each_segment_shows_its_own_figures(visit, stores):
    page, pairs = visit(stores), table(stores, "pairs").query("item_1 == 'figs'")
    search(page, "figs")
    expect(page.locator("#segment option")).to_have_text(["<south>", "north"])
    for store in ("north", "<south>"):
        page.get_by_label("Segment").select_option(label=store)
        own = pairs[pairs.segment == store].set_index("item_2")
        shown = rows(page, "#item")
        assert len(shown) == len(own) > 0
        assert all(shows(row["llr"], own.llr[row["ids"][0]]) for row in shown)
        expect(page.locator("#totals")).to_contain_text(f"{own.basket_count.iloc[0]:,}")
    for tab in ("pairs", "categories", "changes"):
        page.click(f"#tab-{tab}")
    expect(page.locator(".verdict")).to_contain_text(re.compile("^0 of"))


def test_a_run_too_large_keeps_the_top_of_every_order_and_says_so(
    visit, groceries, tmp_path, monkeypatch
):
    monkeypatch.setattr(page_data, "ROOM", page_data.ROOM | {"pairs": 1500})
    monkeypatch.setattr(highlights, "DOTS", 5)
    run("report", out := shutil.copytree(groceries, tmp_path / "run"))
    page = visit(out)
    search(page, "flour")
    expect(page.locator("#item")).to_contain_text(re.compile(r"holds the best \d+ of its"))
    pairs = table(out, "pairs").query("item_1 == 'flour'")
    for measure, column in COLUMNS.items():
        page.click(f"[data-sort={measure}]")
        assert first_names(page, 3) == list(pairs.nlargest(3, column).item_2)
    page.get_by_role("button", name="see what was left out").click()
    expect(page.locator("#left-out")).to_contain_text("of the 4,782 pairs")


@pytest.mark.parametrize(
    ("verb", "tabs"),
    [
        ("train", ["Items", "Try a cart", "About this run"]),
        ("evaluate", ["Back-test", "About this run"]),
    ],
)
def test_it_works_from_whichever_tables_there_are(visit, shop, tmp_path, verb, tabs):
    others = [f"{other}.json" for other in ("mine", "train", "evaluate") if other != verb]
    out = shutil.copytree(shop, tmp_path / "run", ignore=shutil.ignore_patterns(*others, "cross*"))
    run("report", out)
    page = visit(out)
    expect(page.get_by_role("tab")).to_have_text(tabs)
    for tab in page.get_by_role("tab").all():
        tab.click()
        expect(page.locator("main .card").first).to_be_visible()
    assert (out / "cross-sell.xlsx").exists() == (verb == "train")


@pytest.mark.parametrize(("count", "said"), [(900, "No pair of items"), (9000, "No item reached")])
def test_a_threshold_that_left_nothing_is_explained(visit, shop_input, tmp_path, count, said):
    run("mine", *shop_input, "--min-count", count, "--out", tmp_path)
    run("report", tmp_path, "--csv")
    page = visit(tmp_path)
    expect(page.locator("body")).to_contain_text(said, use_inner_text=True)
    for tab in page.get_by_role("tab").all():
        tab.click()
    assert pd.read_excel(tmp_path / "cross-sell.xlsx").empty
