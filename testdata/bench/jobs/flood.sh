#!/bin/sh
# flood.sh FOLDER: report to FOLDER/fifo. Once FOLDER/gate is unlocked, the first
# four ranks print as fast as they can, up to 2 GB each.
echo $$ >"$1/fifo"
if [ "$RANK" -lt 4 ]; then
	flock -s "$1/gate" "$(dirname "$0")/pids.sh" 20000000
fi
exec sleep 600
