"""`scan`: where a PTX module works."""
