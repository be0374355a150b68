"""Read a database URL as people copy it from a provider's console, Prisma or JDBC, and give it to the driver."""

import re
from contextlib import suppress
from pathlib import Path
from ssl import get_default_verify_paths
from typing import Any
from urllib.parse import unquote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from sqlguard.errors import UsageError

DIALECTS = {"sqlite": "sqlite", "postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
# Reports and error positions are read from the driver, so each database has one.
_DRIVERS = {"sqlite": "sqlite", "postgres": "postgresql+psycopg", "mysql": "mysql+pymysql"}
_CONNECT_SECONDS, _BUSY_SECONDS = 30, 60
# Other programs' settings for their own pools.
_IGNORED = ("pgbouncer", "connection_limit", "pool_timeout", "statement_cache_size", "reconnect", "servertimezone")
_SYNONYMS = {"ssl_mode": "sslmode", "currentschema": "schema", "socket": "unix_socket", "usessl": "ssl"}
_SSL_MODES = {
    "disabled": "disable",
    "preferred": "prefer",
    "required": "require",
    "true": "require",
    "false": "disable",
}
_MYSQL_SSL: dict[str, dict[str, Any]] = {
    "prefer": {},
    "disable": {"ssl_disabled": True},
    "require": {"ssl": {"check_hostname": False}},
    "verify-ca": {"ssl": {"verify_mode": True, "check_hostname": False}},
    "verify-full": {"ssl": {"verify_mode": True, "check_hostname": True}},
}


def _parsed(text: str) -> URL:
    """`user@(/run/mysql.sock)/name` is how MySQL's own tools name a socket."""
    text = text.strip().removeprefix("jdbc:")
    return make_url(re.sub(r"(?<=[@/])(?:unix)?\((/[^()]*)\)(?=/)", lambda at: at[1].replace("/", "%2F"), text))


def parse_url(text: str, folder: Path) -> URL:
    """No message quotes the text, since the password in a malformed URL cannot be told from the rest."""
    if not text:
        raise UsageError("name the database with --db URL, SQLGUARD_DB, or `db` in a sqmake.yml")
    try:
        url = _parsed(text)
    except ArgumentError, ValueError:
        raise UsageError("the database URL must read like sqlite:///FILE or postgresql://USER@HOST:PORT/NAME") from None
    dialect = DIALECTS.get(url.get_backend_name().lower())
    if "@" in (url.host or "") or ("@" in (url.database or "") and url.host):
        raise UsageError("the database URL is malformed; in a password, write `@` as %40 and `/` as %2F")
    if not dialect:
        raise UsageError("`run` works with sqlite, postgresql, mysql and mariadb URLs")
    if dialect == "mysql" and not url.database:
        raise UsageError("a MySQL URL must name a database")
    if dialect != "sqlite":
        return url
    if url.database in (None, "", ":memory:") or url.host or url.query:
        raise UsageError("a SQLite URL must name a file and no more, as in sqlite:///data.db or sqlite:////srv/data.db")
    return url.set(database=str((folder / (url.database or "")).resolve()))


def passwords_in(text: str) -> list[str | None]:
    with suppress(ArgumentError, ValueError):
        url = _parsed(text)
        return [url.password, *(v for key, values in url.normalized_query.items() if "passw" in key for v in values)]
    return []


def for_driver(url: URL) -> tuple[URL, dict[str, Any]]:
    """The URL in the driver's words, and the arguments for connecting that no URL can hold."""
    dialect, query = DIALECTS[url.get_backend_name().lower()], {}
    for given, values in url.normalized_query.items():
        if (key := given.lower().replace("-", "_")) not in _IGNORED:
            query[_SYNONYMS.get(key, key)] = values[-1]
    mode = query.pop("sslmode", query.pop("ssl", "")).lower().replace("_", "-").replace("identity", "full")
    mode = _SSL_MODES.get(mode, mode)
    if (socket := unquote(url.host or "")).startswith("/"):
        url, query["host" if dialect == "postgres" else "unix_socket"] = url._replace(host=None), socket
    arguments: dict[str, Any] = {"timeout": _BUSY_SECONDS}
    if dialect == "postgres":
        arguments = {"connect_timeout": _CONNECT_SECONDS, "prepare_threshold": None, "client_encoding": "utf8"}
        if mode:
            query["sslmode"] = mode
        if schemas := query.pop("schema", ""):
            path = ",".join('"' + each.replace('"', '""').replace(" ", r"\ ") + '"' for each in schemas.split(","))
            query["options"] = f"{query.get('options', '')} -csearch_path={path}"
    elif dialect == "mysql":
        if mode and mode not in _MYSQL_SSL:
            raise UsageError("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
        # MySQL's own client does not encrypt a socket unasked either.
        mode = mode or ("disable" if "unix_socket" in query else "prefer")
        arguments = {"connect_timeout": _CONNECT_SECONDS, "charset": "utf8mb4", **_MYSQL_SSL[mode]}
        if "ssl" in arguments:
            files = {name: query.pop(f"ssl_{name}") for name in ("ca", "cert", "key") if f"ssl_{name}" in query}
            # With no authority given, PyMySQL would not check the host's name.
            authorities = (
                {} if "ca" in files or mode == "require" else {"capath": get_default_verify_paths().openssl_capath}
            )
            arguments["ssl"] = arguments["ssl"] | files | authorities
    defaults = {key: value for key, value in arguments.items() if key not in query}
    return url.set(drivername=_DRIVERS[dialect], query=query), defaults
