#!/bin/sh
# Usage: run-postgres.sh FOLDER PORT PASSWORD [POSTGRES'S FLAGS...]
# Becomes a throwaway PostgreSQL on loopback, for the lab, the tests and the benchmark. Its user is `shop`.
# FOLDER must be its own; run again on the same one, it finds its data.
set -eu
folder=$1 port=$2 password=$3
shift 3
# Debian and Ubuntu keep the server off the PATH.
PATH=$PATH$(printf ':%s' /usr/lib/postgresql/*/bin)
server=$(command -v postgres)
cd "$folder"
printf '%s\n' "$password" >password

# PostgreSQL refuses to run as root.
as_owner=
if [ "$(id -u)" = 0 ]; then
  as_owner="setpriv --reuid=nobody --regid=$(id -g nobody) --clear-groups"
  # The .tools/ of a checkout in root's home is closed to others.
  tools=${server%/bin/postgres}
  if [ -d "$tools/postgres" ] && ! $as_owner test -x "$server"; then
    [ -d tools ] || { mkdir tools && cp -RP "$tools/bin" "$tools/postgres" tools; }
    PATH=$PWD/tools/bin:$PATH
  fi
  chown -hR nobody .
fi

[ -d data ] || $as_owner initdb --pgdata data --username shop --pwfile password --auth scram-sha-256 \
  --encoding UTF8 --no-locale --no-sync >/dev/null
exec $as_owner postgres -D data -h 127.0.0.1 -p "$port" -k '' "$@"
