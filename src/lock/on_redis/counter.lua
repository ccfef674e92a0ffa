-- Changes to a semaphore's or a latch's number, each made once however often it is sent.
-- KEYS: the number, this change's result. ARGV: an amount, and for start the message to send.
local number, result_key = unpack(KEYS)
local RESULT_REMEMBERED_MS = 10000

local function once(change)
  local result = redis.call('GET', result_key) or change()
  redis.call('SET', result_key, result, 'PX', RESULT_REMEMBERED_MS)
  return tonumber(result)
end

local function start()
  if not redis.call('SET', number, ARGV[1], 'NX') then return 0 end
  wake(ARGV[2])
  return 1
end

local function add()
  local total = redis.call('INCRBY', number, ARGV[1])
  wake(total)
  return total
end

local function count_down()
  local left = redis.call('DECR', number)
  if left <= 0 then redis.call('DEL', number) end
  if left == 0 then wake(0) end
  return math.max(left, 0)
end
