"""From each source's loaded parts to one snapshot: ids, grades, terms and the account of every row."""
