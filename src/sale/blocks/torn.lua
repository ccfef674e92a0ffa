-- Opens every script on the rulings.
-- KEYS: blocks, block_log, unblocked, block_sum, as in catalog/keys.rs.
-- Twice or late: this part only reads.
local blocks, log, unblocked, sum = unpack(KEYS)

-- A failover in the middle of a slot's move can lose some of these keys. The rest then count as lost too, so that the
-- instances put back all of them.
local count, stored_sum = redis.call('HLEN', blocks), redis.call('GET', sum)
local has_a_wrong_sum = count > 0 and not stored_sum or count == 0 and (stored_sum or '0') ~= '0'
local is_torn = has_a_wrong_sum or count ~= redis.call('ZCARD', log)
-- planted torn-blocks-are-believed: has_a_wrong_sum or count ~= redis.call('ZCARD', log) => false

