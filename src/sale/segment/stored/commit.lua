-- Stores a batch's decision, unless the rules that it followed have changed or its deadline has passed.
-- Further ARGV: this server's id; the rules' version; the deadline in ms; the number of the last event; the
--   number of new restocks; the writes.
-- Reply: {the segment's mark, and if there were writes, the position that they followed}, or nil if it declines.
-- Twice or late: it runs at most once, inside release_with of lock/on_redis/exclusive.lua. That checks
--   the stamp first, unlocks afterwards, and supplies `now`.
if rules_version ~= ARGV[3] or now > tonumber(ARGV[4]) or condition() ~= 'whole' then return nil end
-- planted commit-ignores-the-rules: rules_version ~= ARGV[3] => false
-- planted commit-ignores-the-lock: now > tonumber(ARGV[4]) => false
-- planted late-acquire-revives-a-commit: now > tonumber(ARGV[4]) => false
if ARGV[7] == '' then return {own_mark()} end

local before = position()
events, restocks = math.max(events, ARGV[5]), restocks + ARGV[6]
apply(ARGV[7], false)
number_commit(ARGV[2])
store_mark(ARGV[2])
return {own_mark(), before}
