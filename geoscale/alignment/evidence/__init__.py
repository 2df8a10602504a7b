"""What each kind of evidence says of a pose: where the surfaces agree, and where they conflict."""
