"""The command line: one thin module per step, each of which parses, calls the library and prints."""
