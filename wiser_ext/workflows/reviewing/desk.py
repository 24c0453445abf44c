"""All that a running review has open. When the labels are made again, its parts are replaced together."""

import threading

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.tasks.run import Run
from wiser_ext.workflows.reviewing.downloads import Downloads
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.jobs import Jobs
from wiser_ext.workflows.reviewing.session import Session
from wiser_ext.workflows.reviewing.trial import Trial


class Desk:
    def __init__(
        self, folder: StrPath, corrections: StrPath | None, seed: int, annotator: str | None = None
    ) -> None:
        self._seed = seed
        self._is_closed = False
        self.lock = threading.Lock()  # A request holds it while it uses the session.
        self.review = Review(folder, corrections, starts_early=True, annotator=annotator)
        self.session = Session(self.review, seed)
        self.trial = Trial(self.review)
        self.downloads = Downloads(self.review)
        self.jobs = Jobs(self.review, self.downloads, lambda: self._show(Run(self.review.folders.labels)))
        if not self.review.is_whole:
            threading.Thread(target=self._read_the_rest, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self.jobs.close()
        self.session.background.stop(wait=True)
        self.review.screens.release()

    def _read_the_rest(self) -> None:
        try:
            self.jobs.read_the_rest()
            self._show(Run(self.review.votes_folder))
        except (WiserError, OSError) as error:
            problem = f"Only the start of the text can be reviewed. The cause: {error}"
            self.session.background.problem = problem

    def _show(self, run: Run) -> None:
        """The earlier session goes on answering requests until the new one is ready."""
        if self._is_closed:
            return
        self.review.show(run)
        self.session.background.stop()
        self.session = Session(self.review, self._seed)
        self.trial.forget_text()
