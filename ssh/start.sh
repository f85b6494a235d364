# Starts the binary if this host has run it before, at the cost of one fork.
# bootstrap.go sets rt_token, rt_version and the arguments, and reads what is said.
#
# A place holds VERSION/DIGEST/ranktop; VERSION/on-HOST names the DIGEST that
# was seen to run on HOST, since hosts that share a home may differ.

# The first newline ends whatever an rc file has printed.
say() { printf '\n%s %s\n' "$rt_token" "$*"; }

each_place() {
	for rt_wanted in "${XDG_CACHE_HOME:-$HOME/.cache}/ranktop-bin" \
		"${TMPDIR:-/tmp}/$rt_mine" ${TMPDIR:+"/tmp/$rt_mine"} \
		${XDG_RUNTIME_DIR:+"$XDG_RUNTIME_DIR/ranktop-bin"} "/dev/shm/$rt_mine" "/var/tmp/$rt_mine"; do
		"$@" && return
	done
}

# Succeeds if no other user can change or replace what rt_wanted holds, and sets
# rt_place to its real path. In a user namespace root's folders belong to 65534.
private() {
	[ ! -L "$rt_wanted" ] || return
	rt_list=$(
		cd -P "$rt_wanted" && [ -O . ] && pwd -P || exit
		set -- .
		rt_up=$PWD
		while [ "$rt_up" ]; do
			set -- "$@" "$rt_up"
			rt_up=${rt_up%/*}
		done
		export LC_ALL=C
		exec ls -ldn "$@"
	) || return
	rt_place=${rt_list%%"$rt_newline"*}
	rt_list=${rt_list#*"$rt_newline"}
	set -- $rt_list
	rt_me=$3
	case $1 in d???--[-S]---*) ;; *) return 1 ;; esac
	while [ "$rt_list" != "${rt_list#*"$rt_newline"}" ]; do
		rt_list=${rt_list#*"$rt_newline"}
		set -- $rt_list
		case $3 in 0 | 65534 | "$rt_me") ;; *) return 1 ;; esac
		case $1 in d????????[tT]*) ;; d????-??-*) ;; *) return 1 ;; esac
	done
}

launch() {
	true 2>/dev/null >"$rt_place/$rt_version/used"
	say ready "$rt_binary"
	exec "$rt_binary" "$@"
}

launch_known() {
	[ -f "$rt_wanted/$rt_version/on-$rt_host" ] && private || return
	rt_proof=$rt_place/$rt_version/on-$rt_host
	read -r rt_name <"$rt_proof" || return
	rt_binary=$rt_place/$rt_version/$rt_name/ranktop
	[ -x "$rt_binary" ] && [ ! "$rt_binary" -nt "$rt_proof" ] && launch "$@"
}

if [ -t 0 ]; then
	say terminal
	exit
fi
# A transport that hands on its environment has handed on ssh's helper too.
[ -z "$RANKTOP_ASKPASS" ] || unset RANKTOP_ASKPASS SSH_ASKPASS SSH_ASKPASS_REQUIRE
[ "$DISPLAY" != "$rt_display" ] || unset DISPLAY
set -f
rt_newline='
'
rt_mine=ranktop-bin-${USER:-$(id -u)}
read -r rt_host 2>/dev/null </proc/sys/kernel/hostname || rt_host=$(uname -n)
each_place launch_known "$@"
say missing "$(uname -sm)"
