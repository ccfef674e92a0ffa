-- $1 the name, $2 the owner, $3 the lease in ms. Returns the token, or no row if another holds the lock.
INSERT INTO seckill_locks AS held (name, owner, token, expires_at)
SELECT $1, $2, 1, clock_timestamp() + $3 * interval '1 millisecond'
-- The unique key decides. This only spares a waiter the write that a conflict costs.
WHERE NOT EXISTS (SELECT FROM seckill_locks WHERE name = $1 AND owner <> $2 AND expires_at > clock_timestamp())
ON CONFLICT (name) DO UPDATE
SET owner = $2, token = held.token + 1, expires_at = clock_timestamp() + $3 * interval '1 millisecond'
-- The owner is the same where a reply was lost.
WHERE held.expires_at <= clock_timestamp() OR held.owner = $2
RETURNING token
