"""BRDFs: the DSBRDF, measured tables, and the fit of one to the other."""
