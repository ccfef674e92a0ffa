-- Brings a webhook's place from format 1 to format 2.
-- Further KEYS: the place in format 1.
-- Further ARGV: its undelivered events, then products and their cursors, as format 2 stores them. Reply: nil.
-- Twice or late: no effect once the old key is gone.
if redis.call('UNLINK', KEYS[4]) == 0 or redis.call('EXISTS', entry) == 1 then return end
redis.call('HSET', entry, 'undelivered', ARGV[2])
set_cursors(ARGV, 3, #ARGV)
note_seen('webhook', 'unknown', '')
