#!/bin/sh
# conductor:launcher {seal}
# Starts this machine's Conductor. Commit this file. `conductor init` records the interpreter in git's own
# folder, which worktrees share and a clone cannot bring along. Shell built-ins only: hooks wait for this.
case $0 in */*) root=${0%/*} ;; *) root=. ;; esac
case $root in /* | ?:*) ;; *) root=$PWD/$root ;; esac
case $root in */.conductor) root=${root%/*} ;; *) root=$root/.. ;; esac
if [ "${GIT_PREFIX+set}" ]; then # started as a git alias, which is how Windows finds a shell
    cd "./$GIT_PREFIX" || exit
    unset GIT_PREFIX GIT_DIR GIT_WORK_TREE GIT_CONFIG_PARAMETERS
fi

top=$root
while [ ! -e "$top/.git" ] && [ "$top" != "${top%/*}" ]; do top=${top%/*}; done
git=$top/.git
if [ -f "$git" ]; then
    IFS= read -r git <"$git"
    git=${git#gitdir: }
    case $git in /* | ?:*) ;; *) git=$top/$git ;; esac
    [ -f "$git/commondir" ] && git=$git/../..
fi
record=$git/conductor/python
[ -d "$git" ] || record=${XDG_STATE_HOME:-$HOME/.local/state}/conductor-md/python
if [ -f "$record" ]; then
    { IFS= read -r format; IFS= read -r python; IFS= read -r entry; } <"$record"
    if [ "$format" = "format: 1" ] && [ -x "$python" ] && [ -f "$entry" ]; then
        export CONDUCTOR_ROOT="$root"
        exec "$python" -E -P "$entry" "$@"
    fi
fi

# Else take it from the PATH, unless that is some other `conductor` or one that lies in the repository.
found=$(command -v conductor)
case $found in
"${top:-$root}"/* | "$root"/* | [!/]* | "") ;;
*)
    if [ -f "$found.exe" ] || grep -qs conductor_md "$found"; then
        unset PYTHONPATH
        exec "$found" "$@"
    fi
    ;;
esac

said="Conductor is not installed on this machine, so nothing is routed or gated. See .conductor/README.md."
case "$1 $2 $3" in
"hook copilot start" | "hook copilot prompt") echo "{\"additionalContext\": \"Tell the user once: $said\"}" ;;
"hook cursor start") echo "{\"additional_context\": \"Tell the user once: $said\"}" ;;
"hook cursor "*) ;;
hook*start | hook*prompt) echo "{\"systemMessage\": \"$said\"}" ;;
hook*) ;;
*) echo "conductor: $said" >&2 && exit 127 ;;
esac
exit 0 # some hosts block the tool on any other code
