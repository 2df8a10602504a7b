"""What is to be checked: plans from files, from a drawing, and drafts."""
