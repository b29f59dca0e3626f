#!/bin/sh
# Runs in the emulated machine, beside hwprof and the programs of tests/programs/attach.
# shellcheck source=tests/aarch64/line_host.sh
. ./line_host.sh

start ./counted
read -r answer <&8
./hwprof attach "$host" -f serve,other_step -o counted.hwp
ask 777
./hwprof detach "$host" other_step
ask 5
./hwprof attach "$host" -f other_step
ask 1000
./hwprof detach "$host"
ask 5
echo "counted: $answer"
ask q
wait "$host"

start ./busy 2
ask ''
for round in 1 2 3 4 5 6; do
    ./hwprof attach "$host" -f 'hash,descend,wait_*' -o "busy$round.hwp"
    sleep 0.05
    ./hwprof detach "$host"
done
sleep 0.05
ask ''
echo "busy: ${answer#* }"
exec 7>&-
wait "$host"

./hwprof record -f other_step -o static.hwp -- ./static 123 >/dev/null
