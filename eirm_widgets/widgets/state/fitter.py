"""Runs a study's fits, each once: short ones at once, and long ones in the background."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from eirm_widgets.analysis.study.lineup import Job, Outcome
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.widgets.state.control_names import widget_message
from eirm_widgets.widgets.state.worker import Worker, loop_is_running, wait_in_view


class Fitter:
    """When a background fit ends, `arrived` gets a function that records it, or `failed` why."""

    def __init__(
        self, arrived: Callable[[Callable[[], None]], None], failed: Callable[[str], None]
    ) -> None:
        self._arrived, self._failed = arrived, failed
        self._finished: dict[str, tuple[Job, Outcome]] = {}
        # Models with slopes have a thread of their own, so that an edit never queues behind one.
        self._workers = {False: Worker(), True: Worker()}
        #: The jobs in the background, by whether they have slopes.
        self.running: dict[bool, Job] = {}

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """By model, in the order of the table of models."""
        return {name: self._finished[name][1] for name in MODELS if name in self._finished}

    def keep(self, jobs: Sequence[Job]) -> None:
        """Forget every outcome, and stop every fit, that none of these jobs would repeat."""
        self._finished = {
            job.model: known
            for job in jobs
            if (known := self._finished.get(job.model)) and job.repeats(known[0])
        }
        for lane, running in list(self.running.items()):
            if not any(job.repeats(running) for job in jobs):
                self._stop(lane)

    def run(self, jobs: Sequence[Job]) -> None:
        """Do the short jobs, and start the first long one on each thread."""
        started: set[bool] = set()
        for job in jobs:
            if job.model in self._finished or job.has_slopes in started:
                continue
            if job.is_short or not loop_is_running():
                self._finished[job.model] = job, job.run()
            else:
                started.add(job.has_slopes)
                self._start(job)

    def wait_for(self, jobs: Sequence[Job]) -> dict[str, Outcome]:
        """Do these jobs before returning, and nothing else meanwhile."""
        self.stop()
        for job in jobs:
            notice = f"Fitting the {MODELS[job.model].label}"
            in_view = loop_is_running() and not job.is_short
            self._finished[job.model] = job, wait_in_view(job.run, notice) if in_view else job.run()
        return self.outcomes

    def stop(self) -> None:
        for lane in list(self.running):
            self._stop(lane)

    def _stop(self, lane: bool) -> None:
        self._workers[lane].stop()
        del self.running[lane]

    def _start(self, job: Job) -> None:
        running = self.running.get(job.has_slopes)
        if running is None or running.model != job.model:
            self.running[job.has_slopes] = job
            self._workers[job.has_slopes].start(job.run, partial(self._receive, job))

    def _receive(self, job: Job, future: Future[Outcome]) -> None:
        def record() -> None:
            # Another thread may have changed the study while this one waited for its lock.
            if self.running.get(job.has_slopes) is job:
                del self.running[job.has_slopes]
                self._finished[job.model] = job, future.result()

        if error := future.exception():
            self._failed(widget_message(error))
        else:
            self._arrived(record)
