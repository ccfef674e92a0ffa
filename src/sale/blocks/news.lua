#!lua flags=no-writes
-- Reads the rulings after a stamp, a page at a time.
-- KEYS: those of rulings.lua. ARGV: that stamp; the size of a page.
-- Reply: {the sum of the blocked users' stamps, users, their rulings}.
-- Twice or late: it only reads.
local users = redis.call('ZRANGE', KEYS[2], '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2])
return {redis.call('GET', KEYS[4]) or '0', users, #users > 0 and redis.call('HMGET', KEYS[1], unpack(users)) or {}}
