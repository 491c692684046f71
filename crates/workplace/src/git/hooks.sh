# shellcheck shell=sh disable=SC2154
# Runs the commit hooks in a worktree. hooks.rs sets $hooks, $parent, $message and $result above.
#
# Hooks expect the change to be staged, and many write to the index or stash. The real repository is
# read-only here, so they get one of their own that borrows its objects and its settings.
set -e
project=$PWD
common=$(cd "$(git rev-parse --git-common-dir)" && pwd)
records=$(git rev-parse --absolute-git-dir)
branch=$(git symbolic-ref --quiet HEAD || echo refs/heads/crewbook)
cd "$(git rev-parse --show-toplevel)"

scratch=$(mktemp -d)
git init --quiet --template= --object-format="$(git rev-parse --show-object-format)" "$scratch"
export GIT_DIR="$scratch/.git" GIT_WORK_TREE="$PWD" GIT_EDITOR=:
echo "$common/objects" >"$GIT_DIR/objects/info/alternates"
for part in "$common/info" "$common/shallow" "$records/index" "$records"/sharedindex.*; do
    if [ -e "$part" ]; then cp -R "$part" "$GIT_DIR/"; fi
done
git config include.path "$common/config"
git symbolic-ref HEAD "$branch"
git -c core.hooksPath=/dev/null update-ref HEAD "$parent"
draft=$GIT_DIR/COMMIT_EDITMSG
printf '%s\n' "$message" >"$draft"

# What a hook has changed and not staged is no part of the commit.
tidy() {
    cd "$project"
    git diff --name-only --relative --ignore-submodules -z | git checkout-index --force --stdin -z
    git clean --quiet --force -d -- . ':!crew' ':!.claude' ':!.codex'
}

run() {
    name=$1
    shift
    if [ -x "$hooks/$name" ] && ! "$hooks/$name" "$@"; then
        echo "The $name hook refuses the commit."
        # Many mend the files of the change and then fail. The next try starts from those.
        git diff --cached --name-only --no-renames -z | git update-index --remove -z --stdin
        tidy
        exit 1
    fi
}
run pre-commit
run prepare-commit-msg "$draft" message
run commit-msg "$draft"
tidy
cp "$draft" "$result"
