#!/usr/bin/env bash
# Runs each command on a simulated fabric, for `cargo xtask compat`, in an empty folder.
# A sample is "$ COMMAND", what that printed, and "? STATUS". Add samples, and change none.
set -uo pipefail
PATH=$(dirname "$1"):$PATH
unset MADRIGAL_SIM MADRIGAL_NODE
export MADRIGAL_FABRIC=$PWD/socket
trap 'jobs -p | xargs -r kill 2>/dev/null; wait' EXIT

sample() {
	printf '\n$ madrigal %s\n' "$*"
	madrigal "$@" 2>>errors
	echo "? $?"
}

# Starts a command that runs until it is told to stop.
start() {
	printf '\n$ madrigal %s\n' "$*" >started
	: >said
	madrigal "$@" >>started 2>said &
	running=$!
}

# Waits until the command that was started has written a text into a file, or has ended.
await() {
	until grep -qs "$1" "$2" || ! kill -0 "$running" 2>/dev/null; do sleep 0.02; done
}

finish() {
	wait "$running"
	echo "? $?" >>started
	cat started
}

start sim serve fat-tree:16 --socket socket --seed 1
until [[ -S socket ]] || ! kill -0 "$running"; do sleep 0.02; done
daemon=$running
mv started served

sample sim ctl set-counter 2 1 SymbolErrorCounter 65535
sample devices --json
sample discover --json
sample discover --json --via sa
sample check --json --via sa
sample inventory --json
sample counters --json
sample counters reset 2 1 SymbolErrorCounter --json
sample vpd read 2 --selector 0xa0 --offset 0x20 --length 3 --json
sample vpd write 2 --offset 0x100 --hex 0102 --json
sample cr read 2 0xf0014 --json
sample cr write 2 0x100 5 --mask 0xff --json
sample sa nodes --json
sample sa ports --json
sample sa links --json
sample sa path 1 2 --json
sample sa services --json
sample bench --window 4 --count 100 --json
sample sim ctl stats --json
sample snapshot before.json --json
sample links --json --node 2
sample show 2 --json
sample show 2 1 --json
sample route 1 2 --interval 1ms --json
sample routes --json
sample managers --json
sample partitions --json --node 2
sample port enable leaf001 2 --json
# It prints nothing of its own, and to run anything it needs libibumad built.
sample sim run

MADRIGAL_NODE=3 start agent --json
await '}' started
kill "$running"
finish

MADRIGAL_NODE=2 start listen --count 2 --json
await listening said
sample sim ctl link-down 7 1
finish
sample sim ctl link-up 7 1

# What targets that fail look like.
sample sim ctl silence-services 5
sample sim ctl silence 6
quickly=(--timeout 200 --retries 1 --json)
sample discover "${quickly[@]}"
sample inventory "${quickly[@]}"
sample counters "${quickly[@]}"
sample counters reset 5 1 SymbolErrorCounter "${quickly[@]}"
sample vpd read 5 --offset 0 --length 1 "${quickly[@]}"
sample cr read 5 0 "${quickly[@]}"

sample sim ctl set-rate 3 1 1xSDR
sample sim ctl set-counter 4 1 PortRcvErrors 500
sample sim ctl set-counter 4 1 SymbolErrorCounter 18446744073709551615
sample check "${quickly[@]}"
sample diff before.json "${quickly[@]}"
sample snapshot - "${quickly[@]}"
sample sim ctl restore 5
sample sim ctl restore 6
sample counters --watch --count 1 --interval 1s --json
sample export --once
# It needs a terminal.
sample top

for verb in 'set-state 12 1 init' 'set-lid 13 1 0' 'set-guid 14 0x1234' 'set-firmware 15 1.2.3' \
	'only-qp1 16' 'deny-raw 16' 'traffic 1' 'make-busy 8 1' 'redirect 9' 'redirect 9 10' 'remove 11' 'restore 11' 'loss 1' \
	'duplicate 1' 'reorder 1' 'reorder 1 10' 'delay 1' 'busy 1' 'processor 1' 'processor 1 8' \
	'seed 2' heal; do
	read -ra words <<<"$verb"
	sample sim ctl "${words[@]}"
done

running=$daemon
mv served started
kill "$running"
finish
