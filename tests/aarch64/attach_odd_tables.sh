#!/bin/sh
# Runs in the emulated machine. Attaches and detaches at the waits of odd_tables.cc.
# shellcheck source=tests/aarch64/line_host.sh
. ./line_host.sh

start ./odd_tables
read -r answer <&8
./hwprof attach "$host" -f wait_in_prologue,wait_and_throw -o odd.hwp
ask ''
ask ''
./hwprof detach "$host" 2>&1
ask ''
echo "at the end: $answer"
wait "$host"
