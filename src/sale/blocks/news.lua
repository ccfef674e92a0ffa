-- Reads the rulings after a stamp, a page at a time.
-- ARGV: that stamp; the size of a page.
-- Reply: {the sum of the blocked users' stamps, users, their rulings}.
-- Twice or late: it only reads.
if is_torn then return {'0', {}, {}} end
local users = redis.call('ZRANGE', log, '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2])
return {stored_sum or '0', users, #users > 0 and redis.call('HMGET', blocks, unpack(users)) or {}}
