-- Opens every script of the locks. kind.rs adds a kind's own Lua, and makes three scripts:
--   acquire replies {'granted', token}, or {'taken', messages to wait for, ms until a lease ends or -1}.
--   renew replies 1, or 0 if the lock is no longer the owner's.
--   release replies 'done', or 'lost' if it was not the owner's. It also takes a waiter out of the queue.
-- Last of KEYS: the owner's note, a short-lived key that says which of its requests are void.
-- Last of ARGV: the owner; the lease in ms; how long to keep the owner's place in the queue, in ms,
--   or 0 if it will not wait; PUBLISH or SPUBLISH; the channel; how many of the owner's earlier
--   acquires went unanswered; the deadline, in ms by this server's clock.
-- Twice or late: an acquire runs inside unless_superseded, and a release inside once. A renewal
--   only extends a lease that the owner still has.
local note = KEYS[#KEYS]
local owner, lease, keep_place, publish, channel, unanswered, deadline = unpack(ARGV, #ARGV - 6)

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local microseconds = time[1] * 1000000 + time[2]

local function late() return {err = 'LATE its sender has given up on this request'} end

-- The note outlives every request that the owner has sent so far. The extra second allows for
-- deadlines that were worked out from different readings of this server's clock.
local function write_note(value) redis.call('SET', note, value, 'PXAT', deadline + 1000) end

-- An acquire that its sender gave up on can still arrive. So a resend stores its number in the note,
-- and a release stores its result. An earlier acquire that finds the note is refused, and by the
-- time that the note expires, that acquire's deadline has passed.
local function unless_superseded(acquire, ...)
  local noted = redis.call('GET', note)
  local is_superseded = noted and (tonumber(noted) or math.huge) > tonumber(unanswered)
  if is_superseded or now > tonumber(deadline) then return late() end
  -- planted acquire-has-no-deadline: now > tonumber(deadline) => false
  -- planted late-acquire-ignores-the-note: is_superseded => false
  -- planted late-acquire-revives-a-commit: is_superseded or now > tonumber(deadline) => false
  if unanswered ~= '0' then write_note(unanswered) end
  return acquire(...)
end

-- A release that is sent again gets the first one's result, since it could not tell a lock that
-- the first one freed from a lock that was lost.
local function once(release)
  local result = redis.call('GET', note)
  if not result or tonumber(result) then result = release() end
  -- planted resent-release-says-lost: not result or tonumber(result) => true
  write_note(result)
  return result
end

-- Redisson only adds 1 to the counter. Raising the counter to the clock keeps tokens rising though Redis forgets it.
local function next_token(counter)
  local token = redis.call('INCR', counter)
  if token >= microseconds then return token end
  -- planted token-has-no-floor: token >= microseconds => true
  redis.call('SET', counter, string.format('%d', microseconds))
  return microseconds
end

local function wake(message) redis.call(publish, channel, message) end

local function holds(lock, field) return redis.call('HEXISTS', lock, field) == 1 end

local function extend(lock, field)
  if not holds(lock, field) then return 0 end
  -- GT, since others may share the key.
  redis.call('PEXPIRE', lock, lease, 'GT')
  return 1
end
