"""ICP: its step, its schedules, and the fits whose reach adapts to the residual."""
