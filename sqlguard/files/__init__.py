"""Files to facts: discovery, git, the cache and the worker processes."""
