"""Reports, as records, text and HTML."""
