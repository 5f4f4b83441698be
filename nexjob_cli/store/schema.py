"""The tables, as numbered migrations. Times are integer microseconds, and JSON is kept as text."""

import re
from typing import NamedTuple


class Migration(NamedTuple):
    statements: str
    # An additive one runs by itself and older programs keep working. Any other waits for `db migrate`.
    additive: bool = True


_FIRST = """
CREATE TABLE meta (
    version integer NOT NULL,  -- migrations applied
    oldest integer NOT NULL,  -- the migrations that a program must know in order to use this database
    identity text NOT NULL
);

CREATE TABLE lane (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app text NOT NULL,
    queue text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    solo integer NOT NULL,
    host text NOT NULL,
    UNIQUE (name, queue, app, kind, version, solo, host)
);

CREATE TABLE policy (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest text NOT NULL UNIQUE,
    body text NOT NULL
);

-- What was asked for. Every job also has a row in exactly one of `live` and `ended`.
CREATE TABLE job (
    id bigint PRIMARY KEY,
    lane bigint NOT NULL,
    policy bigint NOT NULL,
    created_at bigint NOT NULL,
    run_at bigint,
    deadline bigint,
    batch bigint,
    schedule bigint,
    scheduled_for bigint,
    requeued_from bigint,
    unique_for bigint,
    priority integer,
    grp text,
    run_when text,
    key text,
    command text,
    details text,
    input text
);
CREATE INDEX job_by_lane ON job (lane, id) WHERE lane IS NOT NULL;  -- partial: never picked to find an id
CREATE INDEX job_by_occurrence ON job (schedule, scheduled_for) WHERE schedule IS NOT NULL;
CREATE INDEX job_by_original ON job (requeued_from) WHERE requeued_from IS NOT NULL;

-- Between them, a batch's spans of ids cover all of its jobs.
CREATE TABLE batch_span (
    batch bigint NOT NULL,
    low bigint NOT NULL,
    high bigint NOT NULL,
    PRIMARY KEY (batch, low)
) /* WITHOUT ROWID */;

-- The key's pages are left half empty, so that a claim's entry for a row fits beside the old one.
CREATE TABLE live (
    job bigint PRIMARY KEY WITH (fillfactor = 45),
    lane bigint NOT NULL,
    run_at bigint NOT NULL,
    deadline bigint,
    wake_at bigint,  -- when it must next be looked at; 0 once its parents have decided its fate
    schedule bigint,
    node bigint,
    claim bigint,  -- the node's tick that took it
    claimed_at bigint,
    priority integer NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    interruptions integer NOT NULL DEFAULT 0,
    pending integer,  -- unfinished parents; null if it has no parents
    state text COLLATE "C" NOT NULL,
    grp text COLLATE "C" NOT NULL,
    run_when text,
    cancel text
);
CREATE INDEX live_ready ON live (lane, priority, grp, job) WHERE state = 'queued';
CREATE INDEX live_by_state ON live (state, job) WHERE state <> 'queued';
CREATE INDEX live_waking ON live (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX live_by_schedule ON live (schedule) WHERE schedule IS NOT NULL;
CREATE INDEX live_stopping ON live (node) WHERE cancel IS NOT NULL;

-- A job's final state, with the attempt that led to it if one did. The key allows no second.
CREATE TABLE ended (
    job bigint PRIMARY KEY,
    finished_at bigint NOT NULL,
    started_at bigint,
    attempts integer NOT NULL,
    exit_code integer,
    by_parent integer,
    requeued integer,  -- 1 once it has been copied, which stays true after retention deletes the copy
    state text COLLATE "C" NOT NULL,
    outcome text,
    node text,
    reason text,
    error text,
    result text
);
CREATE INDEX ended_badly ON ended (state, job) WHERE state <> 'succeeded';

-- Attempts after which the job lived on.
CREATE TABLE attempt (
    job bigint NOT NULL,
    number integer NOT NULL,
    started_at bigint,
    finished_at bigint NOT NULL,
    exit_code integer,
    outcome text NOT NULL,
    node text NOT NULL,
    error text,
    PRIMARY KEY (job, number)
) /* WITHOUT ROWID */;

CREATE TABLE tag (
    name text COLLATE "C" NOT NULL,
    job bigint NOT NULL,
    PRIMARY KEY (name, job)
) /* WITHOUT ROWID */;

CREATE TABLE edge (
    parent bigint NOT NULL,
    child bigint NOT NULL
);
CREATE INDEX edge_by_parent ON edge (parent);
CREATE INDEX edge_by_child ON edge (child);

-- The latest job with each key. Whether it still holds the key follows from that job's state.
CREATE TABLE job_key (
    app text NOT NULL,
    key text COLLATE "C" NOT NULL,
    job bigint NOT NULL,
    PRIMARY KEY (app, key)
) /* WITHOUT ROWID */;

-- One use of a limit, which counts until `until`.
CREATE TABLE hold (
    limiter text COLLATE "C" NOT NULL,
    job bigint NOT NULL,
    lasts bigint,  -- for a rate, from the job's start; null for a slot, which lasts as long as it runs
    until bigint NOT NULL
);
CREATE INDEX hold_by_limiter ON hold (limiter, until);
CREATE INDEX hold_by_job ON hold (job);

-- The rows that each rate has in `hold`. A daily quota can have too many to count in every tick.
CREATE TABLE rate (
    limiter text COLLATE "C" PRIMARY KEY,
    holds bigint NOT NULL
);

CREATE TABLE output (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    start bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (job, attempt, start)
);

CREATE TABLE scratch (
    job bigint PRIMARY KEY,
    progress text,
    checkpoint text
);

-- Summed over `writer`, the number of jobs in each lane and state.
CREATE TABLE tally (
    lane bigint NOT NULL,
    state text COLLATE "C" NOT NULL,
    writer integer NOT NULL,
    jobs bigint NOT NULL,
    PRIMARY KEY (lane, state, writer)
) /* WITHOUT ROWID */;

-- Jobs that ended, by quarter of an hour and by class of duration; size -1 is for those that never ran.
CREATE TABLE activity (
    period bigint NOT NULL,
    queue text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    size integer NOT NULL,
    writer integer NOT NULL,
    jobs bigint NOT NULL,
    ran bigint NOT NULL,
    waited bigint NOT NULL,
    PRIMARY KEY (period, queue, state, size, writer)
) /* WITHOUT ROWID */;

-- Failures in a row, of the jobs that send alerts.
CREATE TABLE streak (
    app text NOT NULL,
    name text NOT NULL,
    failures integer NOT NULL,
    PRIMARY KEY (app, name)
);

CREATE TABLE paused_queue (
    name text PRIMARY KEY
);

CREATE TABLE node (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    started_at bigint NOT NULL,
    heartbeat_at bigint NOT NULL,
    label text NOT NULL,
    body text NOT NULL
);

-- A version of an app's jobs file, kept while a node runs it.
CREATE TABLE file_version (
    app text NOT NULL,
    digest text NOT NULL,
    modified_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (app, digest)
);

-- `app`, `declaration` and the declared rows of `schedule` are those versions merged, newest first.
CREATE TABLE app (
    name text PRIMARY KEY,
    versions text NOT NULL,
    body text NOT NULL
);

CREATE TABLE declaration (
    name text NOT NULL,
    app text NOT NULL,
    entrypoint text,
    body text NOT NULL,
    PRIMARY KEY (name, app)
);
CREATE INDEX declaration_by_entrypoint ON declaration (entrypoint);

CREATE TABLE schedule (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app text NOT NULL,
    name text NOT NULL,
    timing text,  -- null once removed: the row stays, with its place and its pause
    request text,  -- what a schedule that was added at run time enqueues
    occurrence bigint,
    next_at bigint,
    moved_at bigint NOT NULL,
    paused integer NOT NULL DEFAULT 0,
    skips integer NOT NULL DEFAULT 0,
    fired_by text NOT NULL,  -- whose daemons: 'app:' and its name, or 'any'
    UNIQUE (name, app)
);
CREATE INDEX schedule_due ON schedule (fired_by, next_at) WHERE next_at IS NOT NULL AND paused = 0;

-- The boot in which each host last saw each @reboot schedule.
CREATE TABLE boot (
    schedule bigint NOT NULL,
    host text NOT NULL,
    boot text NOT NULL,
    PRIMARY KEY (schedule, host)
);

-- The time that retention goes by. It follows the clock, but not in leaps.
CREATE TABLE sweep (
    app text PRIMARY KEY,
    trusted_at bigint NOT NULL
)
"""

MIGRATIONS = [Migration(_FIRST)]

TABLES = [name for step in MIGRATIONS for name in re.findall(r"CREATE TABLE (\w+)", step.statements)]
