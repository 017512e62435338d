"""Trees as flat arrays, and ways to cut and refit them. Nothing here knows a model library."""
