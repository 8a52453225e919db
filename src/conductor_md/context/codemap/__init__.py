"""An index of the project's files: their words, symbols and imports."""
