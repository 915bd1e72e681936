"""How like the real students the synthetic ones are, and whether they are too like them."""
