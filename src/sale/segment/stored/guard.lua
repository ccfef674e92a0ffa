-- Opens every script on a segment, and tells whether Redis still has all of the segment that anybody has seen.
-- First of KEYS: stock, users, orders, transfers, events, holds, line.
-- First of ARGV: the mark that the caller has witnessed, as in ledger/recovery/mark.rs; '' for none; or '*' to
--   read whatever is there, as of a halted product.
-- Twice or late: this part only reads.
local format, rules_version, events, restocks, terms, server, keys, wanted, steps = unpack(redis.call(
  'HMGET', KEYS[1], 'format', 'rules_version', 'events', 'restocks', 'terms', 'server', 'keys', 'wanted', 'steps'))
-- A segment of format 2 has none of these until it is migrated, or has its first numbered commit.
if format and not terms and not restocks then
  restocks = select(2, string.gsub(table.concat(redis.call('HKEYS', KEYS[4])), 'restock:', ''))
end
events, restocks, terms = tonumber(events) or 0, tonumber(restocks) or 0, terms or 'old:0'

local function own_mark() return string.format('%d %d %s', events, restocks, terms) end

local function count_keys() return redis.call('EXISTS', unpack(KEYS, 2, 7)) end

-- Until a segment has format 3, an earlier release may commit to it and not count its keys.
local function lacks_a_key()
  if tonumber(keys) and format ~= '1' and format ~= '2' then return count_keys() < tonumber(keys) end
  return events > 0 and redis.call('EXISTS', KEYS[2], KEYS[3], KEYS[5]) < 3
end

-- As Mark::includes.
local function includes(history, mark)
  if history == mark or mark == '' then return true end
  local had_events, had_terms = string.match(history, '^(%d+) %d+(.*)')
  local its_events, term, commits = string.match(mark, '^(%d+) %d+ ?(%w*):?(%d*)')
  if tonumber(had_events) < tonumber(its_events) then return false end
  if term == '' or had_terms == '' then return true end
  local last = string.match(had_terms, ' ' .. term .. ':(%d+)') or string.match(had_terms, ' cut:(%d+)')
  -- planted marks-ignore-their-terms: ' ' .. term .. ':(%d+)' => ':(%d+)'
  return last ~= nil and tonumber(last) >= tonumber(commits)
end

-- 'whole'; 'short' of commits that may yet be put back; 'damaged' by the loss of a key; or 'missing'.
local function condition()
  local seen = ARGV[1]
  if not format then
    local is_wanted = seen ~= '*' and (wanted or seen ~= '')
    return is_wanted and count_keys() + redis.call('HEXISTS', KEYS[1], 'deleted') == 0 and 'short' or 'missing'
  end
  if seen == '*' then return 'whole' end
  -- With `steps`, Redis has gone back into the middle of a restore.
  if steps or lacks_a_key() then return 'damaged' end
  -- planted lost-key-goes-unnoticed: lacks_a_key() => false
  if wanted then return 'short' end
  -- planted objection-stops-nobody: wanted => false
  return includes(own_mark(), seen) and 'whole' or 'short'
  -- planted calls-carry-no-mark: includes(own_mark(), seen) => true
end

-- Gives {the segment's mark, the reply of `read`}; or else the segment's condition, which is nil if it is missing.
local function if_whole(read)
  local found = condition()
  if found == 'whole' then return {own_mark(), read()} end
  return found ~= 'missing' and found
end

