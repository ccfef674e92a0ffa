#!/usr/bin/env bash
# The single lock against segments, with oha. See docs/load-testing.md.
set -euo pipefail

base_url=${BASE_URL:-http://127.0.0.1:8080}
base_url=${base_url%/}
authorization="Authorization: Bearer ${SECKILL_ADMIN_TOKEN:-}"
: "${DURATION:=6}" "${CONNECTIONS:=256}"
# More than any machine sells in a run, so that every purchase takes a lock.
stock=1000000000
users=200000
# The arms take turns, so that a machine's slow moment is shared between them.
rounds=3
arms=(single segmented)

fail() {
  echo "oha.sh: $*" >&2
  exit 1
}

# Usage: as_admin METHOD PATH [BODY]
as_admin() {
  local reply status
  reply=$(curl --silent --show-error --request "$1" --header @- ${3:+--data "$3"} --write-out '\n%{http_code}' \
    "$base_url$2" <<<"$authorization") || fail "$1 $2 failed. Is BASE_URL right?"
  status=${reply##*$'\n'}
  reply=${reply%$'\n'*}
  case $status in
    2??) echo "$reply" ;;
    401) fail "$1 $2 was refused. Is SECKILL_ADMIN_TOKEN right?" ;;
    *) fail "$1 $2 failed with $status: $reply" ;;
  esac
}

# Usage: prepare ARM SEGMENTS BATCH
# oha cannot vary a header, and one body is one user on one segment. So it draws bodies from a file.
prepare() {
  as_admin PUT "/products/oha-$1-$run" "{\"stock\": $stock, \"segments\": $2, \"batch\": $3}" >/dev/null
  seq -f "{\"product_id\":\"oha-$1-$run\",\"user_id\":\"buyer-%.0f\"}" "$users" >"$work/$1.bodies"
}

# Without -w, oha would abandon the requests in flight, whose orders are in the books.
take_turn() {
  oha --no-tui --output-format json -w -z "$((DURATION * 1000 / rounds))ms" -c "$CONNECTIONS" -m POST \
    ${buyers_header:+-H "$buyers_header"} -Z "$work/$1.bodies" "$base_url/purchase" >>"$work/$1.turns"
}

# oha's own success rate counts any status, so this reads the statuses.
sum_up() {
  local product audit
  product=$(as_admin GET "/products/oha-$1-$run") || exit
  audit=$(as_admin GET "/products/oha-$1-$run/audit") || exit
  jq --slurp --arg arm "$1" --argjson product "$product" --argjson audit "$audit" '{
    arm: $arm, segments: $product.segments, batch: $product.batch, violations: $audit.violations,
    booked: ($product.held + $product.sold),
    orders: (map(.statusCodeDistribution["201"] // 0) | add),
    others: (map((.statusCodeDistribution | del(.["201"]))[], .errorDistribution[]) | add // 0),
    seconds: (map(.summary.total) | add),
    p50: (map(.latencyPercentiles.p50 // 0) | add / length),
    p99: (map(.latencyPercentiles.p99 // 0) | max)
  }' "$work/$1.turns"
}

for program in oha curl jq; do
  command -v "$program" >/dev/null || fail "$program is not on the PATH"
done
for name in DURATION CONNECTIONS SEGMENTS BATCH; do
  [[ ${!name:-1} =~ ^[1-9][0-9]*$ ]] || fail "$name must be a whole number above 0, not \"${!name}\""
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run=$(date -u +%Y%m%d-%H%M%S)-$$
prepare single 1 1
# oha takes a header only as an argument, which `ps` shows. So the token goes there only if the service asks for one.
buyers_header=
curl --silent --fail --output /dev/null "$base_url/products/oha-single-$run/users/buyer-1/orders" ||
  buyers_header=$authorization
prepare segmented "${SEGMENTS:-null}" "${BATCH:-null}"
for round in $(seq "$rounds"); do
  for arm in "${arms[@]}"; do
    echo "round $round of $rounds: $arm" >&2
    take_turn "$arm"
  done
done
for arm in "${arms[@]}"; do sum_up "$arm"; done >"$work/results"

jq --slurp --raw-output --argjson stock "$stock" --from-file "$(dirname "$0")/lib/report.jq" "$work/results" |
  tee "$work/report"
! grep --quiet ^FAILED "$work/report"
