-- Runs a caller's body as if under an exclusive lock, if nobody has the lock or waits for it. A
-- script is atomic, so the lock need not be written.
-- Last of KEYS: lock, waiters by arrival.
-- Reply: {'done', the body's reply}, {'declined'}, or {'taken', messages to wait for}.
-- Twice or late: this part only reads. The body must guard its own writes.
local function unless_taken(body)
  local lock, queue = unpack(KEYS, #KEYS - 1)
  -- This also deletes a lock that has expired, so a clock that is set back cannot revive its holder.
  if redis.call('EXISTS', lock, queue) > 0 then
    -- planted guess-ignores-the-lock: redis.call('EXISTS', lock, queue) > 0 => false
    return {'taken', redis.call('EXISTS', lock) + redis.call('ZCARD', queue)}
  end
  local reply = body()
  return reply and {'done', reply} or {'declined'}
end
