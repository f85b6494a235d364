#!/bin/sh
# brood.sh FOLDER: start a child, and a grandchild in a session of its own. All
# three report to FOLDER/fifo. The worker exits 0 when FOLDER/gate is unlocked.
sleeper=$(dirname "$0")/sleep.sh
# A shell would have them ignore SIGINT, which a program's children do not.
env --default-signal sh -c 'setsid env --default-signal "$0" "$1" & exec "$0" "$1"' "$sleeper" "$1" &
echo $$ >"$1/fifo"
exec flock -s "$1/gate" true
