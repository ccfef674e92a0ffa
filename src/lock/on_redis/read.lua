-- A reader of a read-write lock. It follows rw_lock.lua.
local own_key, downgrading = read_key(owner, 1), ARGV[2] ~= ''

local function acquire()
  local may_read
  if downgrading then
    may_read = holds(lock, ARGV[2] .. ':write')
  else
    may_read = redis.call('EXISTS', lock) == 0 or redis.call('HGET', lock, 'mode') == 'read'
  end
  if not may_read then return taken() end

  redis.call('HSETNX', lock, 'mode', 'read')
  redis.call('HSET', lock, owner, 1)
  redis.call('SET', own_key, 1, 'PX', lease)
  if redis.call('PTTL', lock) < tonumber(lease) then redis.call('PEXPIRE', lock, lease) end
  return {'granted', 0}
end

local function renew()
  return redis.call('PEXPIRE', own_key, lease) == 1 and extend(lock, owner) or 0
end

local function release()
  local was_alive = redis.call('DEL', own_key) == 1
  if redis.call('HDEL', lock, owner) == 0 then return 'lost' end
  if redis.call('HGET', lock, 'mode') == 'read' and not leave_to_readers() then wake(0) end
  return was_alive and 'done' or 'lost'
end
