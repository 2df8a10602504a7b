"""What can be done when one surface is a whole model, and not a view of one."""
