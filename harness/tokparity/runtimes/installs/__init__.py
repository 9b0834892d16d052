"""Where runtimes come from, a file each. All install into the cache, on first use."""
