"""The examples that the verifier and the comparator learn from, and their fit."""
