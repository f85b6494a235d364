#!/bin/sh
# pids.sh N: print N lines of 100 bytes that no other worker prints.
w=$(printf '(%09d)' $$)
yes "$w$w$w$w$w$w$w$w$w" 2>/dev/null | head -n "$1"
