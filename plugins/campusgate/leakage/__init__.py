"""How much a table gives away about an attribute that is not in it.

The measure is the advantage, 2 × balanced accuracy − 1, for the pair of groups that is easiest to tell apart.
"""
