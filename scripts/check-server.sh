#!/usr/bin/env bash
# Runs schemathesis against a temporary server on loopback, and fails on any status of 500 or more.
set -euo pipefail

directory=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$directory"' EXIT
go build -o "$directory" ./cmd/lotusfilter
cd "$directory"
./lotusfilter serve docs --listen 127.0.0.1:0 2>log &
until address=$(grep -o '127.0.0.1:[0-9]*' log); do
  kill -0 $! # it has failed otherwise
  sleep 0.1
done
schemathesis run "http://$address/openapi.json" --max-examples 300 \
  --checks not_a_server_error,response_schema_conformance,content_type_conformance
