"""Whose fault a wrong answer is: a table, and the experiments that fill it in."""
