"""One module a command. Each imports torch only once its arguments are parsed."""
