CREATE TABLE documents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    body text NOT NULL
);

-- What the webhook has yet to hear. A row is written in its document's transaction, so no crash loses one.
CREATE TABLE outbox (
    document bigint PRIMARY KEY REFERENCES documents,
    news text NOT NULL,
    due timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON outbox (due);
