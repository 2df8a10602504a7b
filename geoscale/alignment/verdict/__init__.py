"""The verifier, the comparator of two poses, and the one decision that rests on them."""
