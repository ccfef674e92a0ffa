-- A semaphore's or a latch's number.
-- KEYS: the number. ARGV: an amount, and for start the message to send.
-- Twice or late: a change notes its result until its deadline, and is refused after that.
local number = KEYS[1]

local function change_once(change)
  local result = redis.call('GET', note)
  if not result and now > tonumber(deadline) then return late() end
  result = result or change()
  -- planted count-down-counts-twice: result or change() => change()
  write_note(result)
  return tonumber(result)
end

local function read() return redis.call('GET', number) or 0 end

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
