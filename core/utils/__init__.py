"""Files, the cache, the console, errors, hardware and array helpers."""
