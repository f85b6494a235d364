#!/bin/sh
# by_hand.sh N COMMAND...: run N PyTorch ranks on this machine, with no launcher.
# Each gets a session, as under a launcher, since Linux shares out CPU time by session.
export WORLD_SIZE="$1" MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + $$ % 10000))
shift
rank=0
while [ $rank -lt "$WORLD_SIZE" ]; do
	RANK=$rank setsid "$@" &
	rank=$((rank + 1))
done
wait
