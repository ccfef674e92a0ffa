-- Puts back rulings that Redis has lost.
-- ARGV: for each, the user, the stamp and the block. Reply: nil.
-- Twice or late: a ruling counts only if the stored one has a lower stamp.
for at = 1, #ARGV, 3 do
  local user, stamp, block = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 2]
  if stamp > (ruling_on(user) or 0) then store_ruling(user, stamp, block) end
end
