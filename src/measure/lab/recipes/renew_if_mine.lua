-- KEYS: the lock. ARGV: the owner; the lease in ms. Replies 1 if it is that owner's.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then
  return 0
end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
