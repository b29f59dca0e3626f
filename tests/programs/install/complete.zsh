# complete.zsh FOLDER LINE: prints <match>WORD</match> for each completion of LINE, with FOLDER on
# the function path. Completion only runs in an interactive shell, so this drives one.
zmodload zsh/zpty
export FOLDER=$1 TERM=dumb SETUP='
    fpath=($FOLDER $fpath)
    autoload -U compinit && compinit -u -D
    compadd() {
        local -a found
        if (( ${@[(I)-[ADO]]} )); then builtin compadd "$@"; return; fi
        builtin compadd -O found "$@"
        (( $#found )) && print -l "<match>"$^found"</match>"
        builtin compadd "$@"
    }
    comppostfuncs=(exit)'
zpty shell zsh -f -i
zpty -w shell 'eval $SETUP; print READY$?'
zpty -r shell output '*READY0*'
zpty -w -n shell "$2"$'\t'
zpty -r shell
exit 0
