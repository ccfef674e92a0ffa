#!lua flags=no-writes
-- Reads the entries that hold a range of events. An entry's id is the number of its last event.
-- KEYS: events. ARGV: the numbers of the first and last event.
-- Reply: for each entry, {the number of its last event, its events}.
-- Twice or late: it only reads.
local entries = redis.call('XRANGE', KEYS[1], ARGV[1], '(' .. ARGV[2] .. '-0')
entries[#entries + 1] = redis.call('XRANGE', KEYS[1], ARGV[2], '+', 'COUNT', 1)[1]
for index, entry in ipairs(entries) do
  entries[index] = {string.match(entry[1], '^%d+'), entry[2][2]}
end
return entries
