"""The matching engine: descriptors, matches, pose hypotheses, ICP and verification."""
