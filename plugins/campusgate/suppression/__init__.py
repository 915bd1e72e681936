"""Cell suppression and rounding for tables of counts, and an audit of what a reader can work out from them.

Students fall into atoms, the finest cells, and each figure is a sum of atoms. Margins, hierarchies, linked tables,
a rate's numerator and an earlier edition are then all rows of one matrix. See docs/suppression.md.

`figures` states the problem. `choosing` hides cells, by `drafting`, `completing` and `pruning` a pattern. `auditing`
judges the result without them: it shares only `solver` and `relations`, and checks every table that those give it.
"""
