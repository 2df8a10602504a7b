"""STEP files: their solids, and the datums and tolerances that AP242 adds."""
