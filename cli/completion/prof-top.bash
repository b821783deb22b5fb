# shellcheck shell=bash
# Completion for bash. Commands, options and formats are read from --help, and events from list.

# _prof_top_section HEADING: the first word of each row under that heading of $help
_prof_top_section() {
    awk "/^\$/ { within = 0 } within { print \$1 } /^$1/ { within = 1 }" <<<"$help"
}

# _prof_top_value OPTION: the option's long name and the name of its value, if it takes one
_prof_top_value() {
    awk -v option="$1" -F '  +' '
        { count = split($2, words, /,? /) }
        count > 1 && words[count] !~ /^-/ && (option == words[1] || option == words[count - 1]) {
            print words[count - 1], words[count]
        }' <<<"$help"
}

_prof_top_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# _prof_top_offer_list WORDS: completes what follows the last comma or brace
_prof_top_offer_list() {
    local last=${cur##*[,{]}
    mapfile -t COMPREPLY < <(compgen -P "${cur%"$last"}" -W "$1" -- "$last")
    __ltrim_colon_completions "$cur"
}

_prof_top_offer_value() {
    case $1 in
    --pid\ *) _prof_top_offer_list "$(cd /proc && echo [0-9]* && grep -hsxE '[[:alnum:]_.-]+' [0-9]*/comm)" ;;
    --event\ *) _prof_top_offer_list "$("$program" list | awk '$2 == "yes" && $1 !~ /\[/ { print $1 }')" ;;
    --format\ *) _prof_top_offer "$(_prof_top_section Formats)" ;;
    --agent\ *) _prof_top_offer 'pthread ruby' && _filedir so ;;
    --engine\ * | --cpu-wide\ *) _prof_top_offer "$(tr '|' ' ' <<<"${1#* }")" ;;
    *\ FILE) _filedir ;;
    esac
}

# _prof_top_launched FIRST: the index of the launched command's name, if there is one by now
_prof_top_launched() {
    local index
    for ((index = $1; index < cword; index++)); do
        [[ ${words[index]} != -- ]] || { echo $((index + 1)) && return; }
        [[ ${words[index]} == -* ]] || { echo "$index" && return; }
        [[ -z $(_prof_top_value "${words[index]}") ]] || ((index++))
    done
}

# _prof_top_delegate INDEX: has that word's own completion go on. bash splits at : and = too.
_prof_top_delegate() {
    local COMP_WORDS=("${words[@]}") COMP_CWORD=$cword
    _command_offset "$1"
}

_prof_top() {
    local cur prev words cword program=${1/#\~/$HOME} command=() help launched value
    _init_completion -n := || return

    help=$("$program" --help 2>/dev/null) || return
    if ((cword > 1)) && _prof_top_section Commands | grep -qxFe "${words[1]}"; then
        command=("${words[1]}")
        help=$("$program" "${command[@]}" --help)
    fi
    [[ ${help%%$'\n'*} != *COMMAND* ]] || launched=$(_prof_top_launched $((1 + ${#command[@]})))
    if [[ $launched ]]; then
        _prof_top_delegate "$launched"
        return
    fi

    _split_longopt
    value=$(_prof_top_value "$prev")
    if [[ $value ]]; then
        _prof_top_offer_value "$value"
    elif [[ $cur == -* ]]; then
        _prof_top_offer "$(grep -oP '^  (-., |    )\K--[a-z-]+' <<<"$help")"
    elif ((cword == 1)); then
        _prof_top_offer "$(_prof_top_section Commands)"
        [[ -z $cur ]] || mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -c -- "$cur")
    elif [[ ${help%%$'\n'*} == *COMMAND* ]]; then
        _prof_top_delegate "$cword"
    elif [[ ${help%%$'\n'*} =~ FILE|BEFORE ]]; then
        _filedir
    fi
}

complete -F _prof_top prof-top
