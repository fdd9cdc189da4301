-- Format 2. Times are nanoseconds since the Unix epoch.

-- The profiles that some process accepted work under.
CREATE TABLE profiles (
    name TEXT PRIMARY KEY,
    worker_command TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A process that executes the runs of a profile. It is alive while it holds the lock file named by its id.
CREATE TABLE executors (
    id INTEGER NOT NULL,
    profile TEXT NOT NULL,
    only_run INTEGER, -- null if it executes all runs and schedules
    PRIMARY KEY (id, profile)
) STRICT, WITHOUT ROWID;

CREATE TABLE workflows (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    summary BLOB NOT NULL, -- a RunSummary with the name and labels
    message BLOB NOT NULL, -- a Workflow
    source TEXT NOT NULL
) STRICT;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    workflow INTEGER NOT NULL,
    profile TEXT NOT NULL,
    schedule INTEGER,
    starter TEXT NOT NULL,
    reason TEXT NOT NULL,
    request_id BLOB, -- digests that tell a repeated request from another
    submission BLOB,
    started_at INTEGER NOT NULL,
    closed_at INTEGER,
    status INTEGER NOT NULL, -- a RunResponse.Status
    head INTEGER NOT NULL, -- its latest journal entry
    owner INTEGER NOT NULL DEFAULT 0, -- the executor that is working on it; 0 while it is parked
    wake_at INTEGER, -- when it next needs an executor
    gates BLOB, -- a RunSummary with its open gates, redacted
    stalled TEXT, -- why it cannot go on
    resumes TEXT,                       -- the run id of the run that this one goes on from
    limited_by TEXT,                    -- another profile, which must also allow all that it does
    failure TEXT,                       -- the start of its error's message, redacted; set on an open run that is held
    has_requests INTEGER NOT NULL DEFAULT 0,
    has_decisions INTEGER NOT NULL DEFAULT 0,
    slot BLOB,                          -- a digest of its concurrency key
    is_queued INTEGER NOT NULL DEFAULT 0, -- whether it waits for that slot, and has not started
    labels BLOB,                        -- a RunSummary with the labels that come from its inputs
    large TEXT                          -- the owner of its large values, which a run shares with those that resume it
) STRICT;
CREATE INDEX runs_slots ON runs (slot, is_queued) WHERE slot IS NOT NULL AND closed_at IS NULL;
CREATE INDEX runs_by_id ON runs (tenant, workflow_id);
CREATE INDEX runs_by_age ON runs (tenant);
CREATE INDEX runs_large ON runs (large) WHERE large IS NOT NULL;
CREATE INDEX runs_parked ON runs (profile, wake_at) WHERE owner = 0 AND wake_at IS NOT NULL;
CREATE INDEX runs_parked_by_tenant ON runs (profile, tenant, wake_at) WHERE owner = 0 AND wake_at IS NOT NULL;
CREATE INDEX runs_owned ON runs (owner, wake_at) WHERE owner != 0;
CREATE INDEX runs_scheduled ON runs (schedule) WHERE schedule IS NOT NULL AND closed_at IS NULL;
CREATE INDEX runs_open ON runs (tenant, profile) WHERE closed_at IS NULL;
CREATE INDEX runs_failed ON runs (tenant, closed_at) WHERE status IN (3, 6);
CREATE INDEX runs_stalled ON runs (profile) WHERE stalled IS NOT NULL;

-- The events of all runs in one sequence, so that a commit appends to one page however many runs it moves.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    previous INTEGER, -- the same run's entry before this one; null for its first
    at INTEGER NOT NULL,
    event BLOB NOT NULL, -- in a run's first entry, a snapshot of the run before it started
    effects INTEGER NOT NULL, -- a checksum of the effects that followed
    timeline BLOB, -- a GetTimelineResponse with the entries
    logs BLOB, -- a GetResponse with the logs
    starts_undo INTEGER NOT NULL DEFAULT 0, -- whether one of those effects began a compensation
    timeline_end INTEGER NOT NULL DEFAULT 0 -- how many timeline entries the run has, up to and including these
) STRICT;

-- The journal entry at about every 256th entry of a run's timeline, where reading a page can begin.
CREATE TABLE timeline_index (
    run INTEGER NOT NULL,
    timeline_end INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    PRIMARY KEY (run, timeline_end)
) STRICT, WITHOUT ROWID;

-- The latest snapshot of each run, which spares a replay of the journal up to `entry`.
CREATE TABLE snapshots (
    run INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL,
    state BLOB NOT NULL,
    cost INTEGER NOT NULL DEFAULT 0     -- the bytes that writing it took, with its large values
) STRICT;

-- Large values, which snapshots and events name by the SHA-256 of their bytes. Each is in parts, so that no commit is long.
CREATE TABLE large_values (
    owner TEXT NOT NULL,
    digest BLOB NOT NULL,
    part INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (owner, digest, part)
) STRICT;

-- When each owner of large values last stored one. A start stores its values before it has a row in `runs`.
CREATE TABLE value_owners (owner TEXT PRIMARY KEY, stored_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- Events that were accepted by a process that could not apply them, for the run's executor to take.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event BLOB NOT NULL,
    logs BLOB
) STRICT;
CREATE INDEX inbox_by_run ON inbox (run);

CREATE TABLE schedules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    workflow INTEGER NOT NULL,
    profile TEXT NOT NULL,
    paused INTEGER NOT NULL,
    note TEXT NOT NULL,
    pause_on_failure INTEGER NOT NULL,
    next_at INTEGER, -- the nominal time of its next firing
    wake_at INTEGER,
    description BLOB NOT NULL, -- a ScheduleDescription with the trigger, inputs, counts and recent runs
    template BLOB NOT NULL, -- a snapshot of a run that has not started
    limited_by TEXT,                    -- as for a run
    creator TEXT,                       -- the profile that created it, if it has the rights of an offered workflow
    saved INTEGER,                      -- the saved workflow that it was made from
    is_trigger INTEGER NOT NULL DEFAULT 0, -- whether saving that workflow made it, and updates it
    UNIQUE (tenant, name)
) STRICT;
CREATE INDEX schedules_due ON schedules (profile, wake_at) WHERE wake_at IS NOT NULL;

-- Firings that are due and have not started a run.
CREATE TABLE firings (
    id INTEGER PRIMARY KEY,
    schedule INTEGER NOT NULL,
    nominal INTEGER NOT NULL,
    due INTEGER NOT NULL,
    overlap INTEGER NOT NULL, -- a ScheduleTrigger.Overlap
    manual INTEGER NOT NULL, -- asked for by a trigger or a backfill, so it fires while paused
    held INTEGER NOT NULL DEFAULT 0 -- its overlap policy has it wait for the open run
) STRICT;
CREATE INDEX firings_by_schedule ON firings (schedule, held);

-- The latest time that any process has seen, to about a second, which shows when the clock has been set back.
CREATE TABLE clock (latest INTEGER NOT NULL) STRICT;
INSERT INTO clock VALUES (0);

-- The runs of webhooks and schedules that were pruned lately, so that the same delivery or time starts nothing.
CREATE TABLE pruned_runs (
    tenant TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    status INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, workflow_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX pruned_runs_by_age ON pruned_runs (started_at);

-- The newest remaining entry of each pruned run whose journal has yet to be deleted.
CREATE TABLE pruned_journals (entry INTEGER PRIMARY KEY) STRICT;

-- The attempts that wait for room in their process, and so have not begun.
CREATE TABLE queued (run INTEGER NOT NULL, address TEXT NOT NULL, PRIMARY KEY (run, address)) STRICT, WITHOUT ROWID;

-- What each run waits for a person to grant. Ids only rise, so an executor can tell which it has yet to check.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    need BLOB NOT NULL,
    shown BLOB NOT NULL,                -- a PendingPermission, redacted
    UNIQUE (run, need)
) STRICT;

-- What a person granted or denied to one open run.
CREATE TABLE decisions (
    run INTEGER NOT NULL,
    need BLOB NOT NULL,
    granted INTEGER NOT NULL,
    PRIMARY KEY (run, need)
) STRICT, WITHOUT ROWID;

CREATE TABLE saved_workflows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    profile TEXT NOT NULL,
    offered INTEGER NOT NULL,
    summary BLOB NOT NULL,              -- a SavedWorkflow with the description, the webhooks and the latest version
    last_run TEXT,                      -- a workflow id
    UNIQUE (tenant, name)
) STRICT;

CREATE TABLE versions (
    saved INTEGER NOT NULL,
    number INTEGER NOT NULL,
    workflow INTEGER NOT NULL,
    attachments BLOB NOT NULL,          -- a SaveWorkflowRequest with the callees, the tests and the inputs
    PRIMARY KEY (saved, number)
) STRICT;

-- What `state` steps keep. The row of a deleted key stays, so that no version is used twice.
CREATE TABLE state (
    tenant TEXT NOT NULL,
    workflow TEXT NOT NULL,
    profile TEXT NOT NULL,
    key TEXT NOT NULL,
    writes INTEGER NOT NULL,
    value BLOB,                         -- a CEL Value; null once it is deleted
    UNIQUE (tenant, workflow, profile, key)
) STRICT;

-- The notifications that some channel may still have to be sent, and the audit lines that may not be in a log yet.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    event TEXT NOT NULL,
    at INTEGER NOT NULL,
    body BLOB NOT NULL                  -- a Notification, or for the event `audit`, an AuditLine as JSON
) STRICT;
CREATE INDEX outbox_by_event ON outbox (event);

-- How far each channel has got with each kind of event. `Subscription` explains the columns.
CREATE TABLE subscriptions (
    event TEXT NOT NULL,
    channel TEXT NOT NULL,
    sent INTEGER NOT NULL,
    sending INTEGER,
    level INTEGER NOT NULL DEFAULT 0,
    sent_at INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    PRIMARY KEY (event, channel)
) STRICT, WITHOUT ROWID;

-- The grants that each configuration file had when it was last audited. An entry is a Grant.
CREATE TABLE audited_grants (config TEXT NOT NULL, entry BLOB NOT NULL, PRIMARY KEY (config, entry)) STRICT, WITHOUT ROWID;
