#!/bin/sh
# Starts its arguments only if the gate admits them. With exec, signals reach whereran, which passes them on.
exec whereran gate --config "$(dirname "$0")/whereran.toml" --watch --metrics "${METRICS_ADDRESS:-0.0.0.0:9464}" -- "$@"
