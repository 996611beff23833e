"""Dates and numbers in the spellings that exports use."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basket_spark import InputError
from basket_spark.inputs.read import Needs
from basket_spark.inputs.times import times
from basket_spark.inputs.values import numbers

PATTERNS = {
    "%Y-%m-%d %H:%M:%S": None,
    "%Y-%m-%dT%H:%M:%S.000Z": None,
    "%Y-%m-%d %H:%M:%S UTC": None,
    "%Y-%m-%d %H:%M:%S -0500": None,
    "%Y/%m/%d %H:%M": None,
    "%d %b %Y %H:%M": None,
    "%a, %B %d, %Y %I:%M %p": None,
    "%d-%b-%y %H:%M": None,
    "%Y%m%d%H%M%S": None,
    "%d.%m.%Y %H:%M": "dmy",
    "%d/%m/%y %H:%M": "dmy",
    "%m/%d/%Y %I:%M:%S %p": "mdy",
}


@pytest.mark.core
@given(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)))
def test_a_time_is_read_back_from_each_usual_spelling(moment):
    moment = moment.replace(second=0, microsecond=0)
    unix = int(moment.replace(tzinfo=UTC).timestamp())
    spelt = [(moment.strftime(pattern), order) for pattern, order in PATTERNS.items()]
    spelt += [
        (cell, None) for cell in (unix, str(unix * 1000), str(unix / 86_400 + 25_569), moment)
    ]
    for cell, order in spelt:
        assert times(pa.array([cell, None]), order, None)[0].to_pylist() == [moment, None], cell


@pytest.mark.parametrize(
    "cell",
    ["13 Sept 2024 21:05", "Sept. 13, 2024 9:05 p.m.", "2024-Sep-13 09:05 p.\u00a0m. CET"],
)
def test_british_and_spanish_short_forms_are_read(cell):
    assert times(pa.array([cell]), None, None)[0].to_pylist() == [datetime(2024, 9, 13, 21, 5)]


@pytest.mark.parametrize("cell", ["2024-02-30", "6-4", "17", "12:30", "soon", "01/02/2024"])
def test_what_is_no_date_is_marked(cell):
    assert times(pa.array([cell, "", "20240131"]), None, None)[1].tolist() == [True, False, False]


def dated(*dates):
    return "order,sku,date\n" + "".join(f"{n},a,{date}\n" for n, date in enumerate(dates))


def test_day_first_is_settled_by_any_row_or_refused(read):
    def first(content, **settings):
        return read(content, Needs(time=True), **settings).rows[0]["time"]

    unclear = ["01/02/2024"] * 1500
    assert first(dated(*unclear, "13/02/2024")) == datetime(2024, 2, 1)
    assert first(dated(*unclear, "02/13/2024")) == datetime(2024, 1, 2)
    assert first(dated(*unclear), date_order="mdy") == datetime(2024, 1, 2)
    assert first(dated("2-29"), time_format="%m-%d") == datetime(2000, 2, 29)
    with pytest.raises(InputError, match="--date-order dmy or --date-order mdy"):
        first(dated(*unclear))
    with pytest.raises(InputError, match=r"13/02/2024.*02/13/2024"):
        first(dated("13/02/2024", "02/13/2024"))


def test_a_short_year_in_front_is_not_taken_for_the_day(read):
    with pytest.raises(InputError, match="--date-order ymd"):
        read(dated("24-01-15", "24-01-16"), Needs(time=True))
    assert read(dated("15-01-24", "16-01-24"), Needs(time=True)).reading["date_order"] == "dmy"


def test_dates_that_are_not_used_are_not_read(read):
    assert len(read(dated("01/02/2024", "soon")).baskets) == 2


@pytest.mark.parametrize(
    ("cell", "decimal", "number"),
    [
        ("2,5", None, 2.5),
        ("1.234,5", None, 1234.5),
        ("1,234.5", None, 1234.5),
        ("1\u00a0234,50 €", None, 1234.5),
        ("1,234", "point", 1234),
        ("1,234", "comma", 1.234),
        ("1.234", "comma", 1234),
        ("1.234.567", "comma", 1234567),
        ("0,125", None, 0.125),
        ("(3)", None, -3),
        ("3-", None, -3),
        ("−3", None, -3),
        ("-$3", None, -3),
        ("2 pcs", None, 2),
        ("1.2E+01", None, 12),
        ("n/a", None, None),
    ],
)
def test_a_number_is_read_in_each_usual_spelling(cell, decimal, number):
    assert numbers(pa.array([cell]), decimal).to_pylist() == [number]


def test_an_unclear_decimal_mark_is_refused_only_where_it_matters(read):
    content = "order;sku;qty;price\n1;a;1,000;1,234\n"
    assert read(content).baskets == [["a"]]
    with pytest.raises(InputError, match="--decimal"):
        read(content, where="price > 2")
    assert read(content, where="price > 2", decimal="point").baskets == [["a"]]
    assert read(content + "2;b;1;2,5\n", where="price > 2").baskets == [["b"]]
