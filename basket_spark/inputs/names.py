"""The column names that exports use, and how a name that a user types finds its column."""

import re
import unicodedata
from collections.abc import Sequence

from basket_spark.errors import InputError

ID = "(id|no|nr|num|number|code|key|ref|reference|uuid)"
_ITEM = "(product|prod|item|article|lineitem|material|goods|artikel|produit|producto|movie|book)"
_ORDER = "(basket|order|invoice|transaction|trans|txn|trx|receipt|ticket|bill|salesorder)"
_EVENT = f"({_ORDER}|event|purchase|sales?|visit|t|created|ordered)"
CUSTOMER = "(customer|cust|user|member|household|client|shopper|buyer|visitor|kunden?)"
_SOLD = "(ordered|sold|purchased|shipped|invoiced|billed|net)"
_NAME = f"{_ITEM}s?(name|description|desc|title)|description|bezeichnung"

# For each role, patterns over folded names. An earlier pattern beats a later one; two columns
# that match the same one are ambiguous.
_PATTERNS = {
    "basket": (
        f"{_ORDER}{ID}|tid|(bestell|rechnungs|auftrags|beleg|bon)(nummer|nr)",
        f"{_ORDER}|(cart|sale|purchase|checkout){ID}?|bestellung|commande|pedido",
        f"(user)?(session|visit){ID}?",
    ),
    "item": (
        f"({_ITEM}|variant)?sku{ID}?|({_ITEM}|stock){ID}|artikelnummer",
        f"(upc|ean|gtin|asin|isbn|plu|barcode)(13)?{ID}?",
        f"{_ITEM}s?",
        _NAME,
    ),
    "customer": (f"{CUSTOMER}{ID}|kundennummer", f"{CUSTOMER}|(loyalty|card|account){ID}"),
    "time": (
        f"{_EVENT}?(timestamp|datetime|ts)|{_EVENT}(at|on)",
        f"{_EVENT}?(date|dat|dt)|(bestell|rechnungs)?datum|fecha",
        f"{_EVENT}?time",
    ),
    "quantity": (
        f"({_ITEM}|{_ORDER}|sales|line)?(quantity|qty)(ordered|sold|purchased)?",
        f"{_SOLD}{_ITEM}?(quantity|qty)|(quantity|qty){_SOLD}",
        "units(sold)?|menge|anzahl|quantite|qte|cantidad|quantita|quantidade|aantal|antal|ilosc",
    ),
    "clock": (f"{_EVENT}?time|timeofday|uhrzeit|zeit|heure|hora",),
    "place": (f"(store|shop|branch|outlet|till|register|terminal|filiale|kasse)({ID}|name)?",),
    "rating": ("(user)?rating|stars",),
    "action": ("(event|action|behaviou?r|interaction)(type|name)?",),
    "search": ("(from|via|is)?search",),
    "description": (_NAME,),  # in order lines, a bare `name` or `title` may be the customer's
    "name": (f"{_ITEM}(name|title)", "title|name", _NAME, "producttype"),
    "category": (
        f"{_ITEM}?category(name)?|kategorie",
        "categorycode|commoditydesc|aisle|genres?",
        "department",
    ),
}
TOTALS = [  # what a report calls its last row
    spell(word) + end
    for word in (
        "total",
        "totals",
        "grand total",
        "subtotal",
        "summe",
        "gesamt",
        "totaal",
        "totale",
    )
    for spell in (str.lower, str.capitalize, str.title, str.upper)
    for end in ("", ":")
]
_UNIT = re.compile(r"(?<=\w) ?[(\[][^\d()]{1,20}[)\]]$")
_NUMBERED = re.compile(rf"(?:{_ITEM}|sku)(?:id)?\d+")


def fold(name: str) -> str:
    """A name without its letter case, spaces, accents and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


def candidates(role: str, columns: Sequence[str]) -> list[str]:
    """The columns whose names suit the role best. A quantity or a time may give its unit."""
    has_unit = role in ("quantity", "time", "clock")
    folded = [fold(_UNIT.sub("", name) if has_unit else name) for name in columns]
    for pattern in _PATTERNS.get(role, ()):
        if found := [n for n, f in zip(columns, folded, strict=True) if re.fullmatch(pattern, f)]:
            return found
    return []


def roles_in(cells: Sequence[str]) -> set[str]:
    """The roles that these cells would suit as column names."""
    return {role for role in _PATTERNS.keys() - {"clock", "place"} if candidates(role, cells)}


def numbered_items(columns: Sequence[str]) -> list[str]:
    """Columns like `Item 1`, `Item 2`, if there are several."""
    found = [name for name in columns if _NUMBERED.fullmatch(fold(name))]
    return found if len(found) > 1 else []


def find(name: str, columns: Sequence[str]) -> str | None:
    """The column with this name, in any case or spacing if there is only one such."""
    if name in columns:
        return name
    alike = [column for column in columns if fold(column) == fold(name) != ""]
    return alike[0] if len(alike) == 1 else None


def require(name: str, columns: Sequence[str], flag: str) -> str:
    """The column with this name, or with this number counted from 1."""
    if found := find(name, columns):
        return found
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise InputError(f"No column {name!r}. Set {flag} to one of: {listing(columns)}.")


def listing(names: Sequence[str], most: int = 30) -> str:
    """Names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + more
