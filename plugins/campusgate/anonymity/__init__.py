"""Whether anyone can be picked out of a table, and the least blurring after which nobody can.

A class is the students who look alike. It is counted in people, and missing is a value of its own.
"""
