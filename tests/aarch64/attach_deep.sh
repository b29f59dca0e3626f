#!/bin/sh
# Runs in the emulated machine. Detaches below calls that began before the attach, and then below
# calls that began after it.
# shellcheck source=tests/aarch64/line_host.sh
. ./line_host.sh

start ./deep
ask 1000
./hwprof attach "$host" -f descend -o earlier.hwp
./hwprof detach "$host"
ask ''
echo "returns: $answer"

./hwprof attach "$host" -f descend -o later.hwp
ask 1500
./hwprof detach "$host"
ask ''
echo "returns: $answer"
exec 7>&-
wait "$host"
