"""Writing Conductor into a project and its hosts' files, and taking it out again."""
