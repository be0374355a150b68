"""The base of everything that is cached for a file."""

from msgspec import Struct


class Fact(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    pass
