"""What `Script.ungrouped_columns` needs, until it goes. The rule works them out itself."""

from sqlguard.binding.binder import Binder


class Ungrouped:
    pass


def ungrouped_columns(_binder: Binder) -> list[Ungrouped]:
    raise NotImplementedError
