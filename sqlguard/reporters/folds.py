"""Group a policy's findings by what they are about, each group with the config line that approves it."""

from typing import NamedTuple

from sqlguard.model.findings import Finding

_ITEMS_SHOWN = 3


class Fold(NamedTuple):
    topic: str
    findings: list[Finding]

    @property
    def config_line(self) -> str:
        """Valid TOML, also when its list is cut."""
        approvals = list(dict.fromkeys(finding.approval for finding in self.findings if finding.approval))
        if not approvals:
            return ""
        items = [each.item for each in approvals] if self.topic else [approvals[0].item]
        cut = f"  # and {len(items) - _ITEMS_SHOWN:,} more" if len(items) > _ITEMS_SHOWN else ""
        return f"{approvals[0].option} = [{', '.join(items[:_ITEMS_SHOWN])}]{cut}"


def folds_of(findings: list[Finding]) -> list[Fold]:
    """The largest first. Letter case does not tell two groups apart."""
    folds: dict[tuple[str, str], Fold] = {}
    for finding in findings:
        option, item = (finding.approval.option, finding.approval.item) if finding.approval else ("", "")
        key = option, (finding.topic or item).lower()
        folds.setdefault(key, Fold(finding.topic, [])).findings.append(finding)
    return sorted(folds.values(), key=lambda fold: -len(fold.findings))
