#!/bin/sh
# by_hand.sh N COMMAND...: run N PyTorch ranks on this machine, with no launcher.
export WORLD_SIZE="$1" MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + $$ % 10000))
shift
rank=0
while [ $rank -lt "$WORLD_SIZE" ]; do
	RANK=$rank "$@" &
	rank=$((rank + 1))
done
wait
