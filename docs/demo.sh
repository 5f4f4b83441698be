#!/bin/sh
# `make demo`: real jobs from jobs.toml.example, on a scratch database that is removed afterwards.
set -eu

scratch=$(mktemp -d)
NEXJOB_CONFIG=$(cd "$(dirname "$0")/.." && pwd)/jobs.toml.example
export NEXJOB_CONFIG NEXJOB_DB="$scratch/demo.db"

say() {
    printf '\n# %s\n' "$1"
}

show() {
    printf '$ nexjob %s\n' "$*"
    nexjob "$@"
}

say 'The jobs in jobs.toml.example.'
show check

say 'One daemon runs jobs and schedules. There is nothing else to set up.'
printf '$ nexjob daemon &\n'
nexjob daemon 2>"$scratch/daemon.log" &
daemon=$!
trap 'kill "$daemon" && wait "$daemon"; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
until grep -s ready "$scratch/daemon.log"; do
    kill -0 "$daemon" || { cat "$scratch/daemon.log" >&2; exit 1; }
    sleep 0.1
done

say 'A workflow: each of three jobs waits for the one before it.'
show enqueue extract --wait

say 'A job that fails once, and is retried after a second.'
show enqueue flaky --wait

say 'What ran.'
show ls

say 'One job in full.'
show show "$(nexjob ls --name flaky | awk 'NR == 2 { print $1 }')"

say 'The latest output of a job, by its name.'
show logs transform
