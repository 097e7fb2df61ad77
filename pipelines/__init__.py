"""The command line: one thin module per step, which parses, calls the library and prints."""
