# Bash completion for blasbench. It asks the program for its commands, options and routines.
# In zsh, run bashcompinit first.
_blasbench() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    local commands='for _, preset in ipairs(bb.presets()) do print(preset.name) end'
    if [ "$COMP_CWORD" = 1 ]; then
        words="$("$program" -e "$commands" 2>/dev/null) --help --version --licenses -e -i"
    elif [[ $word == -* ]]; then
        # Completion must never run a user's script. Such a script gets the options of the command
        # "show", which are those that every script has.
        "$program" show "$command" >/dev/null 2>&1 || command=show
        words=$("$program" "$command" --help 2>/dev/null | grep -oE -- '^ +--[a-z0-9-]+')
    elif [ "$previous" = show ]; then
        words=$("$program" -e "$commands" 2>/dev/null)
    elif [[ $previous =~ ^(sweep|list|verify|--routine)$ ]]; then
        words=$("$program" -e 'for _, routine in ipairs(bb.routines) do print(routine.name)
            for _, entry in ipairs(routine.entries) do print(entry.name) end end' 2>/dev/null)
    fi
    # shellcheck disable=SC2207 # none of these words has a space
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _blasbench blasbench
