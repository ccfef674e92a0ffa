-- Notes how far a table's sink has come.
-- Further ARGV: its target, its lag or '', products and their cursors, the deadline in ms. Reply: nil.
-- Twice or late: it puts back cursors that the table has passed, and the sink reports those again as soon as a
--   deletion waits. The deadline keeps it from bringing back a sink that was forgotten.
if is_late() then return LATE end
note_seen('postgres', ARGV[2], ARGV[3])
set_cursors(ARGV, 4, #ARGV - 1)
