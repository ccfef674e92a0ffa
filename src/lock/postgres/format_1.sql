CREATE TABLE seckill_lock_format (version integer NOT NULL);
INSERT INTO seckill_lock_format VALUES (0);

CREATE TABLE seckill_locks (
    name       text COLLATE "C" PRIMARY KEY,
    owner      text NOT NULL,
    token      bigint NOT NULL,
    expires_at timestamptz NOT NULL
);
