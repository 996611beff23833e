"""A connection to Redis, the names of our keys in it, and its failures as short messages."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from basket_spark.errors import InputError, RunError
from basket_spark.options.publish import is_redis, shown

FORMAT = 1  # of everything under the prefix
PASSWORD_VARIABLE = "BASKET_SPARK_REDIS_PASSWORD"

_PAUSE = 0.5  # seconds of failing at once after a timeout, so that waiting requests do not pile up
_FORM = (
    "Write it as redis://[user:password@]host:port/db, or rediss://... for TLS, and "
    f"percent-encode the password or put it in {PASSWORD_VARIABLE}."
)


class Link:
    """One Redis database and a key prefix, from a URL. Threads may share it.

    No command is retried: a write whose answer was lost may have happened.
    """

    def __init__(self, url: str, timeout: float = 30) -> None:
        import redis
        from redis.connection import parse_url

        if not is_redis(url):
            raise InputError(f"Live data is kept in Redis, so this needs a Redis URL. {_FORM}")
        try:
            given, parts = parse_url(url), urlsplit(url)
            if parts.fragment or not (parts.scheme == "unix" or re.fullmatch(r"/?\d*", parts.path)):
                raise ValueError
            self.prefix = given.pop("prefix", "basket_spark")
            defaults: dict[str, Any] = {
                "password": os.environ.get(PASSWORD_VARIABLE) or None,
                "socket_timeout": timeout,
                "socket_connect_timeout": min(timeout, 5),
                "max_connections": 1 << 16,  # one a thread; redis-py refuses the 101st by default
            }
            if parts.scheme == "rediss":
                defaults["ssl_check_hostname"] = True
            fixed = {"protocol": 2, "decode_responses": False}  # a shop's own URL may set them
            pool = redis.ConnectionPool(**defaults | given | fixed)
            pool.connection_class(**pool.connection_kwargs)  # rejects unknown options
        except (ValueError, TypeError, redis.RedisError):  # their text may quote the password
            raise InputError(f"The Redis URL cannot be read. {_FORM}") from None
        if not re.fullmatch(r"[\w.-]+", self.prefix, re.ASCII):
            raise InputError(f"A prefix is letters, digits, . _ and -, not {self.prefix!r}.")
        self.name = shown(url)
        self._client, self._errors = redis.Redis.from_pool(pool), redis.exceptions
        self._paused_until = 0.0

    def key(self, *parts: str) -> str:
        """A key of ours. Only the last part may be a user's text."""
        return ":".join((self.prefix, *parts))

    @contextmanager
    def talk(self) -> Iterator[Any]:
        """The client. What it raises inside the block comes out as `RunError` or `InputError`."""
        errors = self._errors
        if time.monotonic() < self._paused_until:
            raise RunError(f"Redis at {self.name} does not answer in time.")
        try:
            yield self._client
        except errors.AuthenticationError:
            raise Refused(
                f"Redis at {self.name} refused the user or the password. "
                f"Give it in the URL or in {PASSWORD_VARIABLE}."
            ) from None
        except errors.TimeoutError as error:
            self._paused_until = time.monotonic() + _PAUSE
            raise RunError(f"Redis at {self.name} does not answer in time.") from error
        except errors.ConnectionError as error:
            raise RunError(f"Redis at {self.name} cannot be reached: {error}") from error
        except errors.RedisError as error:
            said = str(error).rpartition("caused error: ")[2]  # the rest quotes the command's data
            raise RunError(f"Redis at {self.name} refused a command: {said}") from None

    def require_format(self, found: bytes | None) -> None:
        """Refuse data under the prefix that this release does not understand."""
        if found not in (None, str(FORMAT).encode()):
            raise RunError(
                f"The keys under {self.prefix}: at {self.name} have the format {found!r:.20}, but "
                f"this release reads {FORMAT}. Upgrade basket-spark, or use another ?prefix=NAME."
            )


class Refused(InputError):
    """Redis does not accept the credentials."""
