-- The writer of a read-write lock. It follows rw_lock.lua.
local field = owner .. ':write'

local function acquire()
  if redis.call('EXISTS', lock) == 1 and not holds(lock, field) then return taken() end
  redis.call('HSET', lock, 'mode', 'write', field, 1)
  redis.call('PEXPIRE', lock, lease)
  return {'granted', next_token(token)}
end

local function renew() return extend(lock, field) end

local function release()
  if redis.call('HDEL', lock, field) == 0 then return 'lost' end
  leave_to_readers()
  -- In Redisson, 1 wakes every thread that is asleep, and 0 is kept for one that is about to be.
  wake(1)
  wake(0)
  return 'done'
end
