"""`audit`: hold llc against the table and ptxas."""
