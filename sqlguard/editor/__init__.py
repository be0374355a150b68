"""The language server: the engine of `check`, kept running on an editor's unsaved text."""
