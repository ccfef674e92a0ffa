#!lua flags=no-writes
-- Takes one step of the search for webhooks' places of format 1.
-- KEYS: the mark that the search is over. ARGV: SCAN's cursor, the pattern.
-- Reply: {the next cursor, keys}, or nil if the search is over.
-- Twice or late: it only reads.
if redis.call('EXISTS', KEYS[1]) == 1 then return nil end
return redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 2000)
