"""A governance linter for SQL. `read_paths` and `read_sql` open SQL for questions; see docs/python-api.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlguard.inventory import Inventory, Rows, UsageError, read_paths, read_sql
    from sqlguard.model.version import __version__ as __version__

__all__ = ["Inventory", "Rows", "UsageError", "read_paths", "read_sql"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports on first use, since every command's start passes through this module."""
        if name not in (*__all__, "__version__"):
            raise AttributeError(f"module 'sqlguard' has no attribute '{name}'")
        from importlib import import_module

        return getattr(import_module("sqlguard.inventory" if name in __all__ else "sqlguard.model.version"), name)
