"""The rules of a job's life, as plainly as they can be written, to check the store against."""

from dataclasses import dataclass, replace

UNSUCCESSFUL = ("failed", "cancelled", "expired", "skipped")
FINAL = ("succeeded", *UNSUCCESSFUL)


@dataclass
class Job:
    id: int
    origin: int
    name: str
    group: str | None
    priority: int
    retries: int
    parents: list[int]
    when: str
    run_at: int
    allowed: int | None  # from when it was due to its deadline
    deadline: int | None
    state: str = "waiting"
    attempts: int = 0
    failures: int = 0
    interruptions: int = 0
    stopping: bool = False
    by_parent: bool = False


class Model:
    """Times are in seconds."""

    def __init__(self):
        self.jobs: dict[int, Job] = {}
        self.now = 0

    def having(self, *states):
        return [job for job in self.jobs.values() if job.state in states]

    def add(self, id, *, delay, deadline, **fields):
        run_at = self.now + (delay or 0)
        self.jobs[id] = Job(
            id, id, run_at=run_at, allowed=deadline, deadline=deadline and run_at + deadline, **fields
        )

    def settle(self):
        """Apply all that follows from the time and from parents. Parents have the lower ids."""
        for job in self.having("waiting", "scheduled", "retrying", "queued"):
            parents = [self.jobs[parent].state for parent in job.parents]
            if job.deadline is not None and job.deadline <= self.now:
                job.state = "expired"
            elif job.when == "success" and any(state in UNSUCCESSFUL for state in parents):
                job.state, job.by_parent = "cancelled", True
            elif not all(state in FINAL for state in parents):
                pass
            elif parents and job.when == "failure" and not {"failed", "expired"} & set(parents):
                job.state = "skipped"
            elif job.run_at <= self.now:
                job.state = "queued"
            elif job.state == "waiting":
                job.state = "scheduled"

    def finish(self, job, kind, backoff):
        job.attempts -= kind == "released"
        job.failures += kind in ("retry", "aborted")
        job.interruptions += kind == "interrupted"
        if kind == "succeeded":
            job.state = "succeeded"
        elif job.stopping:
            job.state = "cancelled"
        elif kind == "aborted" or job.failures > job.retries:
            job.state = "failed"
        elif kind == "retry":
            job.state, job.run_at = "retrying", self.now + backoff
        elif kind == "interrupted" and (job.retries == 0 or job.interruptions == 5):
            job.state = "failed"
        else:
            job.state = "queued"

    def cancel(self, job):
        if job.state in FINAL or job.stopping:
            return False
        job.stopping = job.state == "running"
        job.state = "running" if job.stopping else "cancelled"
        return True

    def newest(self, id):
        return max(job.id for job in self.jobs.values() if job.origin == self.jobs[id].origin)

    def revived_by(self, chosen):
        """The descendants that a requeue copies: cancelled because of it, and with no other failed parent."""
        copied, revived = {chosen.origin}, []
        for origin in sorted({job.origin for job in self.jobs.values()} - copied):
            job = self.jobs[self.newest(origin)]
            parents = [self.jobs[self.newest(parent)] for parent in job.parents]
            others = [parent for parent in parents if parent.origin not in copied]
            is_due = job.by_parent and len(others) < len(parents) and chosen.state != "succeeded"
            if is_due and not any(parent.state in UNSUCCESSFUL for parent in others):
                copied.add(origin)
                revived.append(job.id)
        return sorted(revived)

    def copy(self, job, id):
        self.jobs[id] = replace(
            job,
            id=id,
            parents=sorted({self.newest(parent) for parent in job.parents}),
            run_at=self.now,
            deadline=job.allowed and self.now + job.allowed,
            state="waiting",
            **dict.fromkeys(("attempts", "failures", "interruptions"), 0),
            **dict.fromkeys(("stopping", "by_parent"), False),
        )
