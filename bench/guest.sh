#!/bin/bash
# Runs in the rxe guest: ib_write_bw on uroce and then on rxe, $1 times, both at MTU 1024.
# uroce's ends are in two namespaces joined by a veth pair, so that it takes its wire path.
set -euo pipefail

unprivileged=(setpriv --reuid=65534 --regid=65534 --clear-groups)
perftest=(ib_write_bw -F -s 65536 -m 1024 -n 1500)

# on SIDE END COMMAND...: run a command where that end of that side lives.
on() {
	local side=$1 end=$2
	shift 2
	if [[ $side == rxe ]]; then
		"${unprivileged[@]}" "$@"
	else
		UROCE_DIR=/tmp/uroce-$end ip netns exec "$end" "${unprivileged[@]}" "$@"
	fi
}

# sample SIDE ADDRESS GID [WRAPPER...]
sample() {
	local side=$1 address=$2 gid=$3
	shift 3
	on "$side" server "$@" taskset -c 0 "${perftest[@]}" -x "$gid" >&2 &
	on "$side" server timeout 60 sh -c 'until ss -Hltn | grep -q :18515; do sleep 0.2; done'
	on "$side" client "$@" taskset -c 1 "${perftest[@]}" -x "$gid" "$address"
	wait $!
}

# The guest has no udev to open rxe's nodes to everyone.
chmod a+rw /dev/infiniband/*
modprobe -d /run/rxe-vm/kernel veth
ip netns add server
ip netns add client
ip link add wire netns server type veth peer wire netns client
number=0
for end in server client; do
	ip -n $end address add 10.77.1.$((++number))/24 dev wire
	ip -n $end link set lo up
	ip -n $end link set wire up
done
for end in server client; do
	on uroce $end uroce up --netdev wire >&2
done

# perftest reports zeros when the emulator upsets its reading of the processor's clock.
valid_sample() {
	local report
	for _ in 1 2 3; do
		report=$(sample "$@")
		[[ $report == *" 0.000000"* ]] || break
	done
	echo "$report"
}

for ((round = 0; round < $1; round++)); do
	valid_sample uroce 10.77.1.1 0 uroce run --netdev wire --
	valid_sample rxe 10.77.0.2 1
done
