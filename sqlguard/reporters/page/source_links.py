"""The web address of a line of source, from that of its repository."""

from urllib.parse import urlsplit, urlunsplit

from sqlguard.errors import UsageError

# By a word in the host's name. Any other host is taken to spell them as GitHub does.
_FORMS = {
    "gitlab": "/-/blob/{commit}/{path}#L{line}",
    "bitbucket": "/src/{commit}/{path}#lines-{line}",
    "codeberg": "/src/commit/{commit}/{path}#L{line}",
    "gitea": "/src/commit/{commit}/{path}#L{line}",
}
_GITHUB = "/blob/{commit}/{path}#L{line}"
_AZURE = "?path=/{path}&version=GC{commit}&line={line}&lineEnd={next}&lineStartColumn=1&lineEndColumn=1"


def link_form(address: str) -> str:
    """An address with `{path}` in it, and perhaps `{commit}` and `{line}`. It keeps no user name or password."""
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("--repository-url must be a web address, such as https://github.com/OWNER/NAME")
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    if "{path}" in address:
        return urlunsplit(parts)
    path = parts.path.rstrip("/").removesuffix(".git")
    form = _AZURE if "/_git/" in path else next((_FORMS[word] for word in _FORMS if word in parts.netloc), _GITHUB)
    return f"{parts.scheme}://{parts.netloc}{path}{form}"
