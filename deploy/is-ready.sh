#!/bin/bash
# Usage: is-ready.sh [PATH]
# The image's health check. It asks for the path, or /readyz, through bash, since the image has no HTTP client.
set -eu
exec 3<>"/dev/tcp/127.0.0.1/${SECKILL_LISTEN##*:}"
printf 'GET %s HTTP/1.0\r\n\r\n' "${1:-/readyz}" >&3
read -r _ status _ <&3
[ "$status" = 200 ]
