#!/bin/bash
# Prints a line for each LINE: what bash offers at its end.
#   complete.bash LINE...
# shellcheck disable=SC1091 # neither file needs checking from here
source /usr/share/bash-completion/bash_completion
source "$(dirname "$0")/../../cli/completion/prof-top.bash"

for COMP_LINE; do
    read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
    [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE} COMPREPLY=()
    _prof_top "${COMP_WORDS[0]}" 2>/dev/null
    echo " ${COMPREPLY[*]} "
done
