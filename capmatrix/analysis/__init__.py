"""Questions about more than one cell: what differs, and what is new."""
