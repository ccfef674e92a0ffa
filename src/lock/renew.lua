#!lua flags=allow-oom
-- Starts a hold's lease afresh.
-- KEYS: lock. ARGV: owner, lease in ms. Reply: 1, or 0 if the hold has ended.
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
