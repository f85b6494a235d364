# Follows start.sh when the binary is missing. It takes offers of binaries until
# one runs, and never goes back to reading commands from the stream.

# Says why a place or a binary will not do, on one line.
object() {
	set -- $*
	say "$@"
}

# The binary hashes itself, which also shows that it can run here.
sound() {
	rt_said=$(RANKTOP_VERIFY=1 "$1" </dev/null 2>&1)
	case $rt_said in *"$rt_digest") ;; *) return 1 ;; esac
}

# Keeps the four versions used last, and any used within two weeks: on NFS,
# removing a binary crashes the hosts that still run it.
prune() (
	cd "$rt_place" || exit
	set +f
	for rt_old in $(ls -t ./*/used | tail -n +5); do
		[ -z "$(find "$rt_old" -mtime +13)" ] || rm -rf "${rt_old%/used}"
	done
	find . -name 'part.*' -mtime +0 -exec rm -f {} +
)

prepare() {
	rt_said=$(umask 077 && mkdir -p "$rt_wanted" 2>&1) || return
	rt_said='another user can write to it or above it, or it is a link'
	private || return
	rt_binary=$rt_place/$rt_version/$rt_name/ranktop
	rt_part=$rt_place/$rt_version/part.$rt_token
	prune >/dev/null 2>&1
	# Running a script of one line finds a noexec or full folder before the upload.
	rt_said=$({
		mkdir -p "${rt_binary%/*}" && true >"$rt_place/$rt_version/used" &&
			echo : >"$rt_part" && chmod 700 "$rt_part" &&
			{ "$rt_part" 2>/dev/null || ! echo 'programs cannot run from it (noexec)'; }
	} 2>&1)
}

# The second cat drains the upload when the disk fills.
receive() {
	say send
	rt_said=$(head -c "$rt_size" | { cat >"$rt_part" || { cat >/dev/null && false; }; } 2>&1)
}

# A link replaces nothing, so a copy that another host runs over NFS stays whole.
publish() {
	ln "$rt_part" "$rt_binary" 2>/dev/null || sound "$rt_binary" || rt_said=$(mv -f "$rt_part" "$rt_binary" 2>&1)
}

launch_if_sound() {
	[ -f "$rt_binary" ] && sound "$rt_binary" && finish "$@"
}

finish() {
	rm -f "$rt_part"
	echo "$rt_name" 2>/dev/null >"$rt_place/$rt_version/on-$rt_host"
	launch "$@"
}

# Succeeds, so that no other place is tried, if the binary itself is at fault.
install_here() {
	rt_part=
	if prepare; then
		launch_if_sound "$@"
		say queue
		read -r rt_go || exit
		launch_if_sound "$@"
		if receive; then
			if ! sound "$rt_part"; then
				rm -f "$rt_part"
				object unrunnable "$rt_said"
				return 0
			fi
			publish && finish "$@"
		fi
	fi
	[ -z "$rt_part" ] || rm -f "$rt_part"
	object unfit "$rt_wanted: ${rt_said##*: }"
	return 1
}

for rt_tool in cat chmod head mkdir mv rm; do
	command -v "$rt_tool" >/dev/null || {
		say lacks "$rt_tool"
		exit
	}
done
while say offer && read -r rt_word rt_name rt_size rt_digest && [ "$rt_word" = "$rt_token" ]; do
	each_place install_here "$@" || say nowhere
done
exit
