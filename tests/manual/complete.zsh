#!/bin/zsh -f
# Prints a line for each LINE: what an interactive zsh offers when Tab is pressed at its end.
#   complete.zsh LINE...
zmodload zsh/zpty
mkdir -p functions
ln -sf ${0:A:h}/../../cli/completion/prof-top.zsh functions/_prof-top

cat >setup.zsh <<'END'
fpath=($PWD/functions $fpath)
autoload compinit && compinit -D -u
compadd() {
    local -a found
    # These only ask, and offer nothing.
    (( ${@[(I)-[ADO]*]} )) && { builtin compadd "$@"; return }
    builtin compadd -O found "$@"
    offers+=($IPREFIX$^found)
    builtin compadd "$@"
}
tell() {
    offers=()
    zle complete-word
    print -r -- " $offers " >>offers
    BUFFER=
}
unsetopt auto_list
zle -N tell && bindkey '^I' tell
END

TERM=dumb zpty shell zsh -f -i
zpty -w shell 'source setup.zsh'
zpty -w shell "${(pj:\t:)@}"$'\texit'
zpty -r shell >/dev/null
cat offers && rm offers
