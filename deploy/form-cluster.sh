#!/bin/sh
# Usage: form-cluster.sh HOST:PORT...
# Joins the servers into a cluster with one replica for each primary, unless they are one already.
# It ends once every server is ready.
set -eu

ask() {
  server=$1
  shift
  redis-cli -h "${server%:*}" -p "${server##*:}" "$@"
}

is_ready() {
  ask "$1" cluster info | grep -q cluster_state:ok &&
    ask "$1" info replication | grep -Eq 'state=online|master_link_status:up'
}

if ask "$1" cluster info | grep -q 'cluster_slots_assigned:0'; then
  redis-cli --cluster create "$@" --cluster-replicas 1 --cluster-yes
fi

deadline=$(($(date +%s) + 60))
for member; do
  until is_ready "$member"; do
    if [ "$(date +%s)" -ge "$deadline" ]; then
      echo "$member has not joined the cluster. \`docker compose down --volumes\` erases it for a new start." >&2
      exit 1
    fi
    sleep 0.2
  done
done
echo "The cluster is ready."
