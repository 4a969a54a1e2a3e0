"""Contract tests that users can run on their own components, and synthetic inputs for them."""
