"""What a rule's options excuse, and how a change weakens the policy."""

from typing import Annotated

from msgspec import Meta, Struct

from sqlguard.model.findings import Location

# Marks an option, or a field of one, that excuses what the rule would flag. None excuses everything.
# Any other option says what the rule demands.
type Exempt[Option] = Annotated[Option, Meta(extra={"exempts": True})]


class Loosening(Struct, frozen=True):
    """A change that lets more pass. `kind` is the setting, `comment` or `baseline`. `rule` is empty for all rules."""

    location: Location
    kind: str
    rule: str
    message: str
    reason: str = ""
