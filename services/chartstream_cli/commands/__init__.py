"""One module a command. It has `add_arguments(parser)` and `run(arguments)`, which gives the exit code."""
