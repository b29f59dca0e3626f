# shellcheck shell=bash
# bash completion for hwprof. The build fills the tables from hwprof's --help.

# Sets `words` to the options of command $1, or to the commands.
_hwprof_options() {
    case $1 in
    # @OPTIONS@
    *) words='' ;;
    esac
}

# Sets `words` to what can follow option $2 of command $1. Fails if it takes no value.
_hwprof_values() {
    case $1:$2 in
    # @VALUES@
    *) return 1 ;;
    esac
}

_hwprof_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_hwprof_offer_files() {
    compopt -o filenames 2>/dev/null
    _hwprof_offer -d -- "$current"
    _hwprof_offer -f "$@" -- "$current"
}

_hwprof_offer_pids() {
    local entries=(/proc/[0-9]*)
    _hwprof_offer -W "${entries[*]#/proc/}" -- "$current"
}

# Prints the index of the first word of the command that `hwprof record` is to run, if it has begun.
_hwprof_recorded_command() {
    local i words
    for ((i = 2; i <= COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) ((i < COMP_CWORD)) && echo $((i + 1)) && return ;;
        = | :) ((i++)) ;; # bash splits words at these
        -*) _hwprof_values record "${COMP_WORDS[i]}" && [[ ${COMP_WORDS[i + 1]-} != = ]] && ((i++)) ;;
        *) echo "$i" && return ;;
        esac
    done
    return 1
}

_hwprof() {
    local current=$2 previous=$3 command=${COMP_WORDS[1]} words start
    COMPREPLY=()
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        _hwprof_options ''
        _hwprof_offer -W "$words --help --version" -- "$current"
        ((${#COMPREPLY[@]})) || _hwprof_offer_files -X '!*.hwp'
    elif [[ $command == record ]] && start=$(_hwprof_recorded_command); then
        if declare -F _command_offset >/dev/null; then
            _command_offset "$start"
        elif ((start == COMP_CWORD)); then
            _hwprof_offer -c -- "$current"
        else
            _hwprof_offer_files
        fi
    elif _hwprof_values "$command" "$previous"; then
        if [[ $words == FILE ]]; then
            _hwprof_offer_files
        elif [[ $words == PID ]]; then
            _hwprof_offer_pids
        else
            _hwprof_offer -W "$words" -P "${current%"${current##*,}"}" -- "${current##*,}"
        fi
    elif [[ $current == -* ]]; then
        _hwprof_options "$command"
        _hwprof_offer -W "$words" -- "$current"
    elif [[ $command == attach || $command == detach ]]; then
        _hwprof_offer_pids
    elif [[ $command == list || $command == compare || $command == why ]]; then
        _hwprof_offer_files
    else
        _hwprof_offer_files -X '!*.hwp'
    fi
}

complete -F _hwprof hwprof
