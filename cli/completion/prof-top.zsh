#compdef prof-top
# Completion for zsh. Commands, options and formats are read from --help, and events from list.

# _prof_top_section HEADING: sets $reply to NAME:SUMMARY for each row under that heading of $help
_prof_top_section() {
    reply=(${(f)"$(awk "/^\$/ { within = 0 } within { \$1 = \$1 \":\"; print } /^$1/ { within = 1 }" <<<$help)"})
    reply=(${reply/: /:})
}

_prof_top_commands() {
    _prof_top_section Commands
    _describe -t subcommands subcommand reply
}

_prof_top_formats() {
    _prof_top_section Formats
    _describe -t formats format reply
}

_prof_top_events() {
    local -a events=(${(f)"$($program list | awk '$2 == "yes" && $1 !~ /\[/ { print $1 }')"})
    compset -P '*[,{]'
    compadd "$@" -a events
}

_prof_top_agents() {
    _alternative 'agents:agent:(pthread ruby)' 'files:shared object:_files -g "*.so"'
}

_prof_top_launched() {
    (( CURRENT == 1 && at_first_word )) && _prof_top_commands
    _normal
}

# Adds to $specs what _arguments needs to know of each option in $help.
_prof_top_options() {
    local line letter name value summary action
    for line in ${(f)help}; do
        [[ $line =~ '^  (-., |    )(--[a-z-]+) ([^ ]*) +(.*)' ]] || continue
        letter=${match[1]%%[, ]*} name=$match[2] value=$match[3] summary=${match[4]//(#m)[][:]/\\$MATCH}
        case "$name $value" in
            --pid\ *) action='_sequence _pids' ;;
            --event\ *) action=_prof_top_events ;;
            --format\ *) action=_prof_top_formats ;;
            --agent\ *) action=_prof_top_agents ;;
            --engine\ * | --cpu-wide\ *) action="(${value//\|/ })" ;;
            *\ FILE) action=_files ;;
            *) action=' ' ;;
        esac
        specs+=("*$name${value:+=}[$summary]${value:+:$value:$action}")
        [[ $letter ]] && specs+=("*$letter${value:++}[$summary]${value:+:$value:$action}")
    done
}

_prof_top() {
    local program=${~words[1]} help at_first_word=$((CURRENT == 2)) MATCH MBEGIN MEND
    local -a reply specs match mbegin mend

    help=$($program --help 2>/dev/null) || return
    _prof_top_section Commands
    if (( CURRENT > 2 && ${reply[(I)${(b)words[2]}:*]} )); then
        help=$($program $words[2] --help)
        shift words
        (( CURRENT-- ))
    fi
    _prof_top_options
    case ${help%%$'\n'*} in
        *COMMAND*) _arguments -S -A '-*' $specs '*:: :_prof_top_launched' ;;
        *FILE* | *BEFORE*) _arguments -S $specs '*:recording:_files' ;;
        *) _arguments $specs '*: :' ;;
    esac
}

_prof_top "$@"
