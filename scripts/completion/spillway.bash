# Bash completion for spillway. Commands, options and their values come from the program's --help.
# shellcheck shell=bash

_spillway_offer() { mapfile -t COMPREPLY < <(compgen "$@"); }

_spillway_files() {
    compopt -o filenames 2>/dev/null || :
    _spillway_offer "$@"
}

# _spillway_value PROGRAM COMMAND OPTION PREFIX
_spillway_value() {
    local choices
    case $3 in
    --spool) _spillway_files -d -- "$4" ;;
    --socket | --to) _spillway_files -f -- "$4" ;;
    *)
        # The line below an option lists its values. Only a list of plain words is of use.
        choices=$("$1" "$2" --help 2>/dev/null | grep -F -A 1 -e "  $3=" -e "  $3[=" |
            sed -nE '2s/^ *([a-z]+(, [a-z]+)+) \(default.*/\1/p')
        _spillway_offer -W "${choices//,/}" -- "$4"
        ;;
    esac
}

_spillway() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]-} word=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} options first=2
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _spillway_offer -W "$("$program" --help | sed -nE 's/^  ([-a-z]+) .*/\1/p')" -- "$word"
        return
    fi

    # Bash splits --KEY=VALUE into three words.
    while ((first < COMP_CWORD)) &&
        [[ ${COMP_WORDS[first]} == [-=]* || ${COMP_WORDS[first - 1]} == = ]]; do
        first=$((first + 1))
    done
    if [[ $command == run ]] && ((first < COMP_CWORD)); then
        if declare -F _command_offset >/dev/null; then
            _command_offset "$first"
        else
            _spillway_files -f -- "$word"
        fi
    elif [[ $word == = ]]; then
        _spillway_value "$program" "$command" "$previous" ''
    elif [[ $previous == = ]]; then
        _spillway_value "$program" "$command" "${COMP_WORDS[COMP_CWORD - 2]}" "$word"
    elif [[ $word == -* ]]; then
        options=$("$program" "$command" --help 2>/dev/null | sed -nE 's/^  (--[a-z_]+=?).*/\1/p')
        _spillway_offer -W "$options" -- "$word"
        if [[ ${COMPREPLY[0]-} == *= ]]; then compopt -o nospace 2>/dev/null || :; fi
    elif [[ $command == run ]]; then
        _spillway_files -c -- "$word"
    elif [[ $command == check ]]; then
        _spillway_files -d -- "$word"
    elif [[ $command != pause && $command != resume ]]; then
        _spillway_files -f -- "$word"
    fi
}

complete -F _spillway spillway
