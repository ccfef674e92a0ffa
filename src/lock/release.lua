-- Ends a hold and wakes the waiters. A caller that does not hold the lock only leaves the line.
-- Last KEYS: lock, token counter, turns, turn deadlines.
-- Last ARGV: owner, PUBLISH or SPUBLISH, channel.
-- Reply: 'done', 'declined' (released all the same) or 'lost'.
local lock, _, turns, deadlines = unpack(KEYS, #KEYS - 3)
local owner, publish, channel = unpack(ARGV, #ARGV - 2)

if redis.call('HEXISTS', lock, owner) == 0 then
  redis.call('ZREM', deadlines, owner)
  if redis.call('ZREM', turns, owner) == 1 then redis.call(publish, channel, 0) end
  return 'lost'
end

local accepted = body()
redis.call('DEL', lock)
redis.call(publish, channel, 0)
return accepted and 'done' or 'declined'
