-- Blocks or unblocks a user.
-- ARGV: the user; the block, or '' to unblock; the most users that may be blocked; for how many µs an unblocking is kept;
--   the deadline in ms.
-- Reply: the ruling's stamp, or -1 if too many are blocked.
-- Twice or late: it only renews the stamp, and its deadline keeps it from undoing a later ruling.
local user, block, most, kept_for, deadline = unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
if now >= deadline * 1000 then return {err = 'LATE the ruling missed its deadline'} end

-- A ruling is stored even if it is already so, since Redis may have lost a later one that an instance will put back.
local _, old_block = ruling_on(user)
local is_new_block = block ~= '' and (old_block or '') == ''
-- planted same-ruling-is-not-stored: local is_new_block => if old_block == block then return _ end local is_new_block
if is_new_block and redis.call('HLEN', blocks) - redis.call('ZCARD', unblocked) >= tonumber(most) then return -1 end

-- Stamps rise even if the clock is set back, since an instance asks only for those after its last.
local last = tonumber(redis.call('ZRANGE', log, -1, -1, 'WITHSCORES')[2]) or 0
local stamp = math.max(now, last + 1)
store_ruling(user, stamp, block)

for _, old in ipairs(redis.call('ZRANGE', unblocked, '-inf', string.format('%d', now - kept_for), 'BYSCORE', 'LIMIT', 0, 10)) do
  redis.call('HDEL', blocks, old)
  redis.call('ZREM', log, old)
  redis.call('ZREM', unblocked, old)
end
return stamp
