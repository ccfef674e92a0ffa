-- Takes the lock if it is free and nobody has waited longer; otherwise joins the line.
-- Last KEYS: lock, token counter, turns, turn deadlines.
-- Last ARGV: owner, lease in ms, how long to keep the caller's place in ms (0: do not wait).
-- Reply: {'granted', token, the body's reply}, {'declined'} or {'taken'}.
local lock, token, turns, deadlines = unpack(KEYS, #KEYS - 3)
local owner, lease, patience = unpack(ARGV, #ARGV - 2)

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function leave(waiter)
  redis.call('ZREM', turns, waiter)
  redis.call('ZREM', deadlines, waiter)
end

local function first_live_waiter()
  while true do
    local waiter = redis.call('ZRANGE', turns, 0, 0)[1]
    if not waiter or waiter == owner then return waiter end
    if tonumber(redis.call('ZSCORE', deadlines, waiter) or 0) > microseconds() then return waiter end
    leave(waiter)
  end
end

local first, may_take = first_live_waiter()
if redis.call('EXISTS', lock) == 1 then
  -- An acquire that is sent again after a lost reply finds its own hold.
  may_take = redis.call('HEXISTS', lock, owner) == 1
else
  may_take = not first or first == owner
end

if not may_take then
  if patience ~= '0' then
    local now = microseconds()
    redis.call('ZADD', turns, 'NX', now, owner)
    redis.call('ZADD', deadlines, now + patience * 1000, owner)
    redis.call('PEXPIRE', turns, patience)
    redis.call('PEXPIRE', deadlines, patience)
  end
  return {'taken'}
end

if first then leave(owner) end
local reply = body()
if not reply then return {'declined'} end
redis.call('HSET', lock, owner, 1)
redis.call('PEXPIRE', lock, lease)
return {'granted', redis.call('INCR', token), reply}
