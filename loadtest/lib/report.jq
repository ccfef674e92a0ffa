# What oha.sh prints at the end, from its two arms: a table, and whether each check held.
def padding(width): " " * (width - length) // "";
def row(name; cell): name + (name | padding(20)) + (map(cell | tostring | padding(14) + .) | add);
def tenths: . * 10 | round | "\(. / 10 | floor).\(. % 10)";
def rate: .orders / .seconds;
def check(holds; claim; found): if holds then "ok      \(.arm): \(claim)" else "FAILED  \(.arm): \(claim) (\(found))" end;

(.[0] | rate) as $single
| "",
  row(""; .arm),
  row("segments"; .segments),
  row("batch"; .batch),
  row("orders"; .orders),
  row("orders a second"; rate | round),
  row("ratio"; if $single > 0 then rate / $single | tenths else "-" end),
  row("p50 ms"; .p50 * 1000 | tenths),
  row("p99 ms"; .p99 * 1000 | tenths),
  "",
  (.[]
    | check(.booked <= $stock; "nothing is oversold"; "\(.booked) of \($stock)"),
      check(.booked == .orders; "the books hold the orders that buyers were told of"; "\(.booked) against \(.orders)"),
      check(.violations == []; "the audit is clean"; .violations),
      check(.orders > 0 and .others == 0; "every buyer got an order"; "\(.others) did not"))
