-- An exclusive lock whose queue of waiters is shared with Redisson's fair lock.
-- KEYS: lock, token counter, the queue, each waiter's timeout, the deadlines of our own waiters.
-- Twice or late: as in prelude.lua.
local lock, token, queue, timeouts, deadlines = unpack(KEYS)
-- Redisson takes this off every timeout when one of its waiters leaves the queue.
local REDISSON_WAIT_MS = 300000

local function leave(waiter)
  redis.call('ZREM', timeouts, waiter)
  redis.call('ZREM', deadlines, waiter)
  return redis.call('LREM', queue, 1, waiter) == 1
end

local function is_past(times, waiter)
  local score = redis.call('ZSCORE', times, waiter)
  return score and tonumber(score) <= now
end

local function wake_first()
  local first = redis.call('LINDEX', queue, 0)
  if first and redis.call('EXISTS', lock) == 0 then redis.call(publish, channel .. ':' .. first, 0) end
end

local function drop_dead_waiters()
  local dropped = false
  for _, waiter in ipairs(redis.call('ZRANGE', deadlines, '-inf', now, 'BYSCORE')) do
    dropped = waiter ~= owner and leave(waiter) or dropped
  end
  while true do
    local first = redis.call('LINDEX', queue, 0)
    if not first or first == owner or not is_past(timeouts, first) then return dropped end
    dropped = leave(first)
  end
end

-- The timeout is our deadline, plus what Redisson's waiters ahead may take off it. It is set anew at
-- each attempt, since a Redisson waiter with its own wait time takes off that, not REDISSON_WAIT_MS.
local function join()
  local ahead = redis.call('LPOS', queue, owner) or redis.call('RPUSH', queue, owner) - 1
  local dead_at = now + keep_place
  redis.call('ZADD', deadlines, dead_at, owner)
  local theirs = math.max(0, redis.call('LLEN', queue) - redis.call('ZCARD', deadlines))
  redis.call('ZADD', timeouts, dead_at + math.min(ahead, theirs) * REDISSON_WAIT_MS, owner)
end

local function acquire()
  local has_moved = drop_dead_waiters()
  local first = redis.call('LINDEX', queue, 0)
  local is_next = redis.call('EXISTS', lock) == 0 and (not first or first == owner)
  if not is_next and not holds(lock, owner) then
    if keep_place ~= '0' then join() else leave(owner) end
    if has_moved then wake_first() end
    return {'taken', 1, redis.call('PTTL', lock)}
  end

  if first then leave(owner) end
  redis.call('HSET', lock, owner, 1)
  redis.call('PEXPIRE', lock, lease)
  return {'granted', next_token(token)}
end

local function renew() return extend(lock, owner) end

local function release()
  local held = holds(lock, owner)
  if held then redis.call('DEL', lock) else leave(owner) end
  drop_dead_waiters()
  wake_first()
  return held and 'done' or 'lost'
end
