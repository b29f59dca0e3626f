# shellcheck shell=sh
# shellcheck disable=SC2034  # those scripts read host and answer
# For scripts that run in the emulated machine, and talk to a program line by line.
set -eu
export HWPROF_LIBRARY="$PWD/libhwprof.so"
mkfifo in out

# start PROGRAM...: its input is then descriptor 7, and its output 8.
start() {
    exec 7>&- 8<&-
    "$@" <in >out &
    host=$!
    exec 7>in 8<out
}

ask() {
    echo "$1" >&7
    read -r answer <&8
}
