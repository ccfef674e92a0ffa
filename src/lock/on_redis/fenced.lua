-- An exclusive lock with a line of waiters. A caller's body may run inside acquire and release.
-- Last KEYS: lock, token counter, waiters by arrival, waiters by when each is given up for dead.
local lock, token, turns, deadlines = unpack(KEYS, #KEYS - 3)
local LINE_OUTLIVES_WAITERS_MS = 10000

local function leave(waiter)
  redis.call('ZREM', deadlines, waiter)
  return redis.call('ZREM', turns, waiter) == 1
end

-- One message for each holder or waiter that goes, so those behind can count down to their turn.
local function give_up(waiter)
  if leave(waiter) then wake(0) end
end

local function first_live_waiter()
  while true do
    local waiter = redis.call('ZRANGE', turns, 0, 0)[1]
    if not waiter or waiter == owner then return waiter end
    if tonumber(redis.call('ZSCORE', deadlines, waiter) or 0) > microseconds() then return waiter end
    give_up(waiter)
  end
end

local function join(holders)
  local now = microseconds()
  redis.call('ZADD', turns, 'NX', now, owner)
  redis.call('ZADD', deadlines, now + patience * 1000, owner)
  redis.call('PEXPIRE', turns, LINE_OUTLIVES_WAITERS_MS)
  redis.call('PEXPIRE', deadlines, LINE_OUTLIVES_WAITERS_MS)
  return {'taken', holders + redis.call('ZRANK', turns, owner), redis.call('PTTL', lock)}
end

local function acquire(body)
  local first, holders = first_live_waiter(), redis.call('EXISTS', lock)
  local is_next = holders == 0 and (not first or first == owner)
  if not is_next and not holds(lock, owner) then
    if patience ~= '0' then return join(holders) end
    give_up(owner)
    return {'taken', 1, -1}
  end

  if first then leave(owner) end
  local reply = not body or body()
  if not reply then return {'declined'} end
  redis.call('HSET', lock, owner, 1)
  redis.call('PEXPIRE', lock, lease)
  return {'granted', redis.call('INCR', token), reply}
end

local function renew() return extend(lock, owner) end

local function release(body)
  if not holds(lock, owner) then
    give_up(owner)
    return 'lost'
  end
  local accepted = not body or body()
  redis.call('DEL', lock)
  wake(0)
  return accepted and 'done' or 'declined'
end
