#compdef hwprof
# zsh completion for hwprof. The build fills the tables from hwprof's --help.

local -a summaries specifications
local recordings='_files -g "*.hwp(-.)"'

if ((CURRENT == 2)); then
    summaries=(
        # @COMMANDS@
    )
    _describe command summaries || _files -g '*.hwp(-.)'
    return
fi

local command=$words[2]
shift words
((CURRENT--))

case $command in
# @OPTIONS@
esac

case $command in
record) specifications+=('(-)1:program:_command_names -e' '*::argument:_normal') ;;
attach | detach) specifications+=('1:process:_pids' '*:selectors: ') ;;
list) specifications+=('1:binary:_files' '2:selectors: ') ;;
explain) specifications+=('1:function: ' "*:recording:$recordings") ;;
why) specifications+=('1:function: ' '2:program:_command_names -e' '*::argument:_normal') ;;
compare) specifications+=('*:command:_cmdstring') ;;
doctor) ;;
*) specifications+=("*:recording:$recordings") ;;
esac
_arguments -s -S : $specifications
