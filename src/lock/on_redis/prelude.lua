-- Opens every script of the locks.
-- Last ARGV: the owner; the lease in ms; how long to keep the owner's place in line, in ms, or 0
--   if it will not wait; PUBLISH or SPUBLISH; the channel.
-- acquire replies {'granted', token}, or {'taken', messages to wait for, ms until a lease ends or -1}.
-- renew replies 1, or 0 if the hold has ended.
-- release replies 'done', or 'lost' if there was no hold. It also takes a waiter out of line.
-- Each may be sent twice, after a lost reply.
local owner, lease, patience, publish, channel = unpack(ARGV, #ARGV - 4)

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function milliseconds() return math.floor(microseconds() / 1000) end

local function wake(message) redis.call(publish, channel, message) end

local function holds(lock, field) return redis.call('HEXISTS', lock, field) == 1 end

local function extend(lock, field)
  if not holds(lock, field) then return 0 end
  -- GT, since others may share the key.
  redis.call('PEXPIRE', lock, lease, 'GT')
  return 1
end
