#!lua flags=allow-oom
-- Gives a segment newer rules. It needs no lock, since a commit checks the version that it read.
-- KEYS: stock. ARGV: version, rules, format. Reply: nil.
-- Twice or late: no effect, since the version only rises.
local version = redis.call('HGET', KEYS[1], 'rules_version')
if version and tonumber(version) < tonumber(ARGV[1]) then
  -- planted older-rules-are-taken: tonumber(version) < tonumber(ARGV[1]) => true
  -- An earlier release may have committed since the keys were counted.
  if redis.call('HGET', KEYS[1], 'format') ~= ARGV[3] then redis.call('HDEL', KEYS[1], 'keys') end
  redis.call('HSET', KEYS[1], 'rules_version', ARGV[1], 'rules', ARGV[2], 'format', ARGV[3])
end
