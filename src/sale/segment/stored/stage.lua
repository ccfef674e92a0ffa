-- Takes one step in writing a restored segment. Its keys expire unless the last step comes.
-- Further ARGV: how many steps came before; the keys' life in ms, or '' for the last step; the writes.
-- Reply: 1, or 0 if the segment is not as the step before left it.
-- Twice or late: a step applies only after the one before it, and none applies after the last.
steps = steps or redis.call('EXISTS', KEYS[1]) == 0 and '0'
if steps ~= ARGV[2] or lacks_a_key() then return 0 end

apply(ARGV[4], false)
redis.call('HSET', KEYS[1], 'keys', count_keys(), 'steps', steps + 1)
if ARGV[3] == '' then redis.call('HDEL', KEYS[1], 'steps') end
for index = 1, 7 do
  if ARGV[3] == '' then redis.call('PERSIST', KEYS[index]) else redis.call('PEXPIRE', KEYS[index], ARGV[3]) end
end
return 1
