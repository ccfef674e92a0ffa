#!lua flags=allow-oom
-- Gives a segment newer rules. It needs no lock, since a commit checks the version that it read.
-- KEYS: stock, transfers. ARGV: version, rules, format. Reply: nil.
-- Twice or late: no effect, since the version only rises.
local version = redis.call('HGET', KEYS[1], 'rules_version')
if version and tonumber(version) < tonumber(ARGV[1]) then
  -- planted older-rules-are-taken: tonumber(version) < tonumber(ARGV[1]) => true
  if redis.call('HGET', KEYS[1], 'format') ~= ARGV[3] then
    -- An earlier release may have committed since the keys and the restocks were counted.
    redis.call('HDEL', KEYS[1], 'keys')
    local _, restocks = string.gsub(table.concat(redis.call('HKEYS', KEYS[2])), 'restock:', '')
    redis.call('HSET', KEYS[1], 'restocks', restocks)
  end
  redis.call('HSET', KEYS[1], 'rules_version', ARGV[1], 'rules', ARGV[2], 'format', ARGV[3])
end
