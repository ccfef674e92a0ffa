-- Permits that never expire. Each hold is noted, so that a call sent twice counts once.
-- KEYS: free permits, a hash of each holder's permits. ARGV: how many permits.
local free, holders = unpack(KEYS)
local permits = tonumber(ARGV[1])
-- A cancelled acquire can arrive after its own release, and no lease would end it.
local released = holders .. ':' .. owner
local RELEASE_REMEMBERED_MS = 60000

local function available() return tonumber(redis.call('GET', free) or 0) end

local function acquire()
  if not holds(holders, owner) then
    if available() < permits or redis.call('EXISTS', released) == 1 then return {'taken', 1, -1} end
    redis.call('DECRBY', free, permits)
  end
  redis.call('HSET', holders, owner, permits)
  return {'granted', 0}
end

local function renew() return holds(holders, owner) and 1 or 0 end

local function release()
  if redis.call('HDEL', holders, owner) == 0 then
    redis.call('SET', released, '', 'PX', RELEASE_REMEMBERED_MS)
    return 'lost'
  end
  wake(redis.call('INCRBY', free, permits))
  return 'done'
end
