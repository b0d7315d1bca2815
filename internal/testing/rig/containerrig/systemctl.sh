#!/bin/bash
# Stands in for systemctl where systemd does not run. It knows one socket and its service,
# takes both from the real unit files, and activates with systemd's own activator.
set -eu
PATH=/usr/bin:/bin
cd "$(dirname "$0")"

setting() { sed -n "s/^$1=//p" "$2"; }

start() {
	[ ! -e pid ] || return 0
	socket=$(setting ListenStream unit.socket)
	eval "set -- $(setting ExecStart unit.service)"
	mkdir -p "$(dirname "$socket")"
	# Later daemons in this namespace would wait for a dead socket, so it goes with its process.
	{
		setsid systemd-socket-activate --listen "$socket" "$@" &
		echo $! >pid
		wait $! || true
		rm -f "$socket" pid
	} </dev/null >>log 2>&1 &
	until [ -S "$socket" ] && [ -s pid ] || ! kill -0 $! 2>/dev/null; do sleep 0.01; done
}

stop() {
	pid=$(cat pid 2>/dev/null) || return 0
	kill -KILL "$pid" 2>/dev/null || true
	while [ -e pid ]; do sleep 0.01; done
}

verb=$1
shift
case $verb in
link) for unit; do ln -sf "$unit" "unit.${unit##*.}"; done ;;
enable) [ "$1" = --now ] && ln -sf "$2" unit.socket && touch enabled && start ;;
is-enabled) [ -e enabled ] ;;
try-restart) [ ! -e pid ] || { stop && start; } ;;
stop) stop ;;
disable) rm unit.socket unit.service && rm -f enabled ;;
*) echo "the stand-in has no verb $verb" >&2 && exit 1 ;;
esac
