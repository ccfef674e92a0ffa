-- Reads the entries that hold a range of events. An entry's id is the number of its last event.
-- Further ARGV: the numbers of the first and last event.
-- Reply: for each entry, {the number of its last event, its events}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local entries = redis.call('XRANGE', KEYS[5], ARGV[2], '(' .. ARGV[3] .. '-0')
entries[#entries + 1] = redis.call('XRANGE', KEYS[5], ARGV[3], '+', 'COUNT', 1)[1]
for index, entry in ipairs(entries) do
  entries[index] = {string.match(entry[1], '^%d+'), entry[2][2]}
end
return entries
