"""Give findings the fingerprints and paths under which they are reported."""

import hashlib
from collections import Counter

from msgspec.structs import replace

from sqlguard.model.findings import Finding, Location


def fingerprinted(every: list[Finding], shown: list[Finding], prefix: str) -> list[Finding]:
    """Hidden copies of a finding keep their numbers, so that a fingerprint does not depend on the baseline."""
    if not shown:
        return []
    is_shown = set(map(id, shown))
    copies: Counter[str] = Counter()
    marked = []
    for finding in every:
        # Copies are numbered, since GitLab collapses equal fingerprints.
        copies[key := f"{prefix}{finding.location.path}\0{finding.rule}\0{finding.subject}"] += 1
        if id(finding) in is_shown:
            fingerprint = hashlib.sha256(f"{key}\0{copies[key]}".encode(errors="backslashreplace")).hexdigest()[:32]
            marked.append(replace(_under(prefix, finding) if prefix else finding, fingerprint=fingerprint))
    return marked


def _under(prefix: str, finding: Finding) -> Finding:
    """A nested project's finding, with its paths taken from the outer root."""

    def moved(location: Location) -> Location:
        return replace(location, path=prefix + location.path)

    related = tuple(replace(each, location=moved(each.location)) for each in finding.related)
    edit = finding.replacement and replace(finding.replacement, location=moved(finding.replacement.location))
    return replace(finding, location=moved(finding.location), related=related, replacement=edit)
