"""The `geoscale` command, one module a subcommand."""
