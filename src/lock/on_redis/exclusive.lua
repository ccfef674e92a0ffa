-- An exclusive lock with a queue of waiters. A caller's body may run inside acquire and release.
-- Last of KEYS: lock, token counter, waiters by arrival, waiters by when each counts as dead, and the
--   owner's note of prelude.lua.
-- Twice or late: as in prelude.lua. A body runs in release_with at most once for each grant.
local lock, token, queue, deadlines = unpack(KEYS, #KEYS - 4)
local QUEUE_OUTLIVES_WAITERS_MS = 10000

local function leave(waiter)
  redis.call('ZREM', deadlines, waiter)
  return redis.call('ZREM', queue, waiter) == 1
end

-- Publishes whenever a holder or waiter leaves. Waiters count these messages to know when they are first.
local function give_up(waiter)
  if leave(waiter) then wake(0) end
end

local function first_live_waiter()
  while true do
    local waiter = redis.call('ZRANGE', queue, 0, 0)[1]
    if not waiter or waiter == owner then return waiter end
    if tonumber(redis.call('ZSCORE', deadlines, waiter) or 0) > microseconds then return waiter end
    give_up(waiter)
  end
end

local function join(holders)
  redis.call('ZADD', queue, 'NX', microseconds, owner)
  redis.call('ZADD', deadlines, microseconds + keep_place * 1000, owner)
  redis.call('PEXPIRE', queue, QUEUE_OUTLIVES_WAITERS_MS)
  redis.call('PEXPIRE', deadlines, QUEUE_OUTLIVES_WAITERS_MS)
  return {'taken', holders + redis.call('ZRANK', queue, owner), redis.call('PTTL', lock)}
end

-- `grant` takes the lock, and gives the reply.
local function acquire_by(grant, body)
  local first, holders = first_live_waiter(), redis.call('EXISTS', lock)
  local is_next = holders == 0 and (not first or first == owner)
  if not is_next and not holds(lock, owner) then
    if keep_place ~= '0' then return join(holders) end
    give_up(owner)
    return {'taken', 1, -1}
  end
  if first then leave(owner) end
  return grant(body)
end

local function take(...)
  redis.call('HSET', lock, owner, 1, ...)
  redis.call('PEXPIRE', lock, lease)
end

local function without_token()
  take()
  return {'granted', 0}
end

local function with_token()
  take()
  return {'granted', next_token(token)}
end

-- The stamp names this one grant. The owner alone would not, since an owner can be granted the lock
-- twice, and nor would the token, which repeats after a failover. The stamp is a field of the lock,
-- so it is gone before anyone else, of whatever version or language, can have the lock.
local function with_stamp(body)
  local reply = body()
  if not reply then return {'declined'} end
  local granted = redis.call('INCR', token)
  local stamp = owner .. ':' .. unanswered .. ':' .. granted
  take('stamp', stamp)
  return {'granted', granted, stamp, reply}
end

local function renew() return extend(lock, owner) end

local function free()
  redis.call('DEL', lock)
  wake(0)
end

local function release()
  if not holds(lock, owner) then
    give_up(owner)
    return 'lost'
    -- planted lost-release-says-done: 'lost' => 'done'
  end
  free()
  return 'done'
end

-- The argument just before the prelude's is the stamp of the grant under which the caller read.
local function release_with(body)
  if redis.call('HGET', lock, 'stamp') ~= ARGV[#ARGV - 7] then return {'lost'} end
  -- planted commit-ignores-the-lock: redis.call('HGET', lock, 'stamp') ~= ARGV[#ARGV - 7] => false
  -- planted late-acquire-revives-a-commit: redis.call('HGET', lock, 'stamp') ~= ARGV[#ARGV - 7] => not holds(lock, owner)
  local reply = body()
  free()
  return reply and {'done', reply} or {'declined'}
end
