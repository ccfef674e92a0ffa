-- $1 the name, $2 the owner. Returns the token, or no row if the hold had ended.
UPDATE seckill_locks SET expires_at = '-infinity'
WHERE name = $1 AND owner = $2 AND expires_at > clock_timestamp()
RETURNING token, pg_notify('seckill_locks', name)
