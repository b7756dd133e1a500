"""The `plantwatch` subcommands: a module for each, named after it, with a click `command`."""
