-- Opens the scripts that store rulings on users. They run when Redis is full, since a bot may be what fills it.
if is_torn then redis.call('UNLINK', unpack(KEYS)) end
local SUM_MODULUS = 2 ^ 48

-- The user's stamp and block, which is '' once the user is unblocked. Nothing if there is no ruling.
local function ruling_on(user)
  local stamp, block = string.match(redis.call('HGET', blocks, user) or '', '^(%d+) (.*)$')
  return tonumber(stamp), block
end

local function store_ruling(user, stamp, block)
  local old_stamp, old_block = ruling_on(user)
  local change = (block ~= '' and stamp % SUM_MODULUS or 0) - ((old_block or '') ~= '' and old_stamp % SUM_MODULUS or 0)
  redis.call('SET', sum, string.format('%d', ((redis.call('GET', sum) or 0) + change) % SUM_MODULUS))
  stamp = string.format('%d', stamp)
  redis.call('HSET', blocks, user, stamp .. ' ' .. block)
  redis.call('ZADD', log, stamp, user)
  if block == '' then redis.call('ZADD', unblocked, stamp, user) else redis.call('ZREM', unblocked, user) end
end

