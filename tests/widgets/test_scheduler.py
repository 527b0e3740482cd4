import asyncio
import threading

from eirm_widgets.widgets.state.scheduler import Scheduler
from tests.widgets.test_study import until


def test_the_newest_of_a_kind_wins_and_queues_behind_nothing():
    scheduler, started, release, results = (
        Scheduler(),
        threading.Semaphore(0),
        threading.Event(),
        [],
    )

    def stubborn(name):
        started.release()
        assert release.wait(30)
        return name

    def keep(result):
        results.append(result())

    async def session():
        scheduler.run("analysis", lambda: stubborn("analysis"), keep)
        scheduler.run("fit", lambda: stubborn("old fit"), keep)
        assert all(started.acquire(timeout=30) for _ in range(2))
        scheduler.run("fit", lambda: "new fit", keep)
        await until(lambda: results)
        release.set()
        await until(lambda: len(results) > 1)
        await asyncio.sleep(0.05)

    asyncio.run(session())
    assert results == ["new fit", "analysis"]
