-- Valid in SQLite and in PostgreSQL. Times are milliseconds since 1970, and flags are 0 or 1.

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    scopes TEXT NOT NULL,
    agents TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE revoked_at IS NULL;

-- A person in the console. It starts as a one-time link, whose hash the cookie's then replaces.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    is_link BIGINT NOT NULL,
    -- JSON: the name, scopes and agents that it acts with.
    token TEXT NOT NULL,
    -- The token that made the link. The session ends with it.
    issuer TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The server's own certificate authority, in PEM. It is here so that a backup and a replica have it.
CREATE TABLE authority (
    id BIGINT PRIMARY KEY,
    private_key TEXT NOT NULL,
    certificate TEXT NOT NULL
);

CREATE TABLE invites (
    hash TEXT PRIMARY KEY,
    labels TEXT NOT NULL,
    uses_left BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The next three have rows only in PostgreSQL.
CREATE TABLE shared_secret (
    id BIGINT PRIMARY KEY,
    secret TEXT NOT NULL
);
CREATE TABLE replicas (
    id TEXT PRIMARY KEY,
    beat BIGINT NOT NULL
);
-- The last turn that each writer committed, for when the answer to a commit is lost.
CREATE TABLE receipts (
    writer TEXT PRIMARY KEY,
    turn BIGINT NOT NULL,
    at BIGINT NOT NULL
);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    public_key TEXT NOT NULL,
    labels TEXT NOT NULL,
    facts TEXT NOT NULL,
    joined_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    -- Where there are replicas: the one that holds its link, the agent's process, and the link.
    replica TEXT REFERENCES replicas (id) ON DELETE SET NULL,
    instance TEXT,
    link TEXT
);

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    -- Null in a request to many hosts, which has a row in `rollouts`.
    agent_id TEXT,
    -- Set in one host's part of such a request.
    rollout_id TEXT,
    token_id TEXT NOT NULL,
    token_name TEXT NOT NULL,
    -- JSON that never changes: see `Origin`.
    origin TEXT NOT NULL,
    -- Set while a repeat of the call would join this request.
    join_key TEXT,
    phase TEXT NOT NULL,
    -- 1 until the request has ended and its agent has been told that the result is stored.
    active BIGINT NOT NULL,
    note TEXT,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX requests_by_join_key ON requests (token_id, join_key) WHERE join_key IS NOT NULL;
CREATE INDEX requests_active ON requests (created_at) WHERE active = 1;
CREATE INDEX requests_by_rollout ON requests (rollout_id, created_at) WHERE rollout_id IS NOT NULL;

-- These two hold MessagePack. They stand apart so that a change of phase rewrites no large value.
CREATE TABLE request_changes (
    id TEXT PRIMARY KEY REFERENCES requests (id) ON DELETE CASCADE,
    content BYTEA NOT NULL
);
CREATE TABLE request_results (
    id TEXT PRIMARY KEY REFERENCES requests (id) ON DELETE CASCADE,
    content BYTEA NOT NULL
);

-- How far a request to many hosts has got.
CREATE TABLE rollouts (
    id TEXT PRIMARY KEY REFERENCES requests (id) ON DELETE CASCADE,
    -- Counts the steps, each of which is a compare-and-swap on it.
    version BIGINT NOT NULL,
    -- JSON: see `Rollout`.
    course TEXT NOT NULL
);
CREATE TABLE rollout_surveys (
    id TEXT PRIMARY KEY REFERENCES requests (id) ON DELETE CASCADE,
    -- A JSON list of names.
    hosts TEXT NOT NULL,
    -- MessagePack: see `Survey`.
    content BYTEA NOT NULL
);

-- The read_only that `flowlink freeze` last gave each host. `owed` is 1 until the host has it.
CREATE TABLE freezes (
    agent_id TEXT PRIMARY KEY REFERENCES agents (id) ON DELETE CASCADE,
    frozen BIGINT NOT NULL,
    owed BIGINT NOT NULL
);
CREATE INDEX freezes_owed ON freezes (agent_id) WHERE owed = 1;

CREATE TABLE notices (
    request_id TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);

-- No secondary index, since every call writes here. `audit_blocks` serves searches.
CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    event TEXT NOT NULL,
    agent_id TEXT,
    request_id TEXT,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL
);

CREATE TABLE audit_blocks (
    block BIGINT PRIMARY KEY,
    earliest BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    terms BYTEA NOT NULL
);

-- The last record that retention removed, where the chain now starts.
CREATE TABLE audit_anchor (
    seq BIGINT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_anchor (seq, hash) VALUES (0, '');
