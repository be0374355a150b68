"""What `Script.whole_table_writes` needs, until it goes. The rule works them out itself."""

from sqlguard.binding.binder import Binder


class UnfilteredWrite:
    pass


def whole_table_writes(_binder: Binder) -> list[UnfilteredWrite]:
    raise NotImplementedError
