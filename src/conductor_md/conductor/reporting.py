"""The session as a page."""

from conductor_md.conductor.recording import Recording


class Reporting(Recording):
    def report(self) -> str:
        """The session as one self-contained HTML page: tasks, routes, spend, gates and approvals."""
        from conductor_md.conductor.report.page import render
        from conductor_md.conductor.report.story import read_story
        from conductor_md.governance.policy import load_rules
        from conductor_md.project.files import read_text

        self._require_session()
        # Never the project's own: a clone must not decide what runs in the user's browser.
        template = read_text(self._project.kit / "session/report.html")
        return render(
            template, self.root.name, read_story(self._log), load_rules(self._project, self._settings)
        )
