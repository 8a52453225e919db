"""The session report: one page of HTML, with no script and no network use."""
