#!/bin/sh
# sleep.sh FOLDER: report to FOLDER/fifo, and sleep with it open.
exec 9>"$1/fifo"
echo $$ >&9
exec sleep 600
