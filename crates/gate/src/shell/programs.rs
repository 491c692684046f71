//! What well-known programs do. Any other program may do anything that the sandbox lets it.

use super::parse::Word;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// Only prints, and its arguments are not paths.
    Prints,
    /// Only reads its arguments.
    Reads,
    Runs,
    /// Fetches packages, or talks to a git remote.
    Installs,
    /// Talks to any address.
    Browses,
    WritesGit,
    /// Removes whatever git does not track, which includes the team and its records.
    Sweeps,
    /// Acts as the owner or as root.
    Usurps,
}

pub(super) fn among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// `python`, `python3` or `python3.12`.
pub(super) fn is_python(name: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
}

/// The command that a wrapper such as `timeout 5 …` runs, or else the command itself.
pub(super) fn unwrapped(mut words: &[Word]) -> &[Word] {
    while let [first, rest @ ..] = words
        && among(
            name(first),
            "env time nice nohup timeout xargs command exec builtin setsid stdbuf",
        )
    {
        let is_option =
            |word: &Word| word.text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        if name(first) == "command" && rest.first().is_some_and(|word| among(&word.text, "-v -V")) {
            break;
        }
        match rest.iter().position(|word| !is_option(word) && !word.text.contains('=')) {
            Some(at) => words = &rest[at..],
            None => break,
        }
    }
    words
}

/// The text that `sh -c` or `eval` would run.
pub(super) fn script_of(words: &[Word]) -> Option<String> {
    let (first, rest) = unwrapped(words).split_first()?;
    let mut rest = rest.iter().map(|word| word.text.as_str());
    match name(first) {
        "eval" => Some(rest.collect::<Vec<_>>().join(" ")),
        "sh" | "bash" | "dash" | "zsh" => {
            rest.find(|word| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('c')
            })?;
            rest.next().map(str::to_owned)
        }
        _ => None,
    }
}

fn name(program: &Word) -> &str {
    program.text.rsplit('/').next().unwrap_or_default()
}

/// The words as rules see them: `/usr/bin/git -C sub push` is `git push`.
pub(super) fn canonical(words: &[Word]) -> Vec<&str> {
    let Some((first, rest)) = unwrapped(words).split_first() else { return Vec::new() };
    let mut rest: &[Word] = rest;
    while let ("git" | "crewbook", [option, after @ ..]) = (name(first), rest)
        && option.text.starts_with('-')
    {
        let takes_value = among(&option.text, "-C -c --git-dir --work-tree");
        rest = after.get(usize::from(takes_value)..).unwrap_or_default();
    }
    [name(first)].into_iter().chain(rest.iter().map(|word| word.text.as_str())).collect()
}

pub(super) fn effect(words: &[Word]) -> Effect {
    let effect = match canonical(words).split_first() {
        Some((program, arguments)) => effect_of(program, arguments),
        None => return Effect::Prints,
    };
    // `./ls` is not `ls`, a wrapper may add arguments, and `git -c` can name a program to run.
    let plain = unwrapped(words).len() == words.len()
        && words
            .first()
            .is_some_and(|first| !first.text.contains('/') && !first.dynamic && !first.glob)
        && !(words[0].text == "git"
            && words[1..].iter().take_while(|w| !among(&w.text, GIT_READS)).any(is_git_setting));
    match effect {
        Effect::Prints | Effect::Reads if !plain => Effect::Runs,
        Effect::Reads if words.iter().any(|word| word.dynamic) => Effect::Runs,
        effect => effect,
    }
}

fn is_git_setting(word: &Word) -> bool {
    word.text.starts_with('-') && !among(&word.text, "-C --no-pager")
}

const GIT_READS: &str = "status diff log show blame grep ls-files ls-tree rev-parse rev-list \
                         describe shortlog cat-file merge-base branch tag remote stash config \
                         worktree submodule";

fn effect_of(program: &str, arguments: &[&str]) -> Effect {
    let verb =
        arguments.iter().find(|word| !word.starts_with(['-', '+'])).copied().unwrap_or_default();
    let has =
        |options: &str| arguments.iter().any(|word| options.split(' ').any(|o| is_option(word, o)));
    let reads_unless = |options: &str| if has(options) { Effect::Runs } else { Effect::Reads };
    let installs_on =
        |verbs: &str| if among(verb, verbs) { Effect::Installs } else { Effect::Runs };
    match program {
        "echo" | "pwd" | "true" | "false" | ":" | "seq" | "basename" | "dirname" | "tr"
        | "uname" | "whoami" | "which" => Effect::Prints,
        "command" | "type" => Effect::Prints,
        _ if arguments == ["--version"] => Effect::Runs,
        "printf" if !has("-v") => Effect::Prints,
        "cd" | "cat" | "head" | "cut" | "nl" | "stat" | "cmp" | "comm" | "diff" | "realpath"
        | "readlink" | "od" | "tail" | "jq" => Effect::Reads,
        "sha256sum" | "md5sum" => reads_unless("-c --check"),
        "wc" | "du" | "ls" => reads_unless("--files0-from -L --dereference"),
        "test" | "[" => reads_unless("-v -R"),
        "grep" | "egrep" | "fgrep" => reads_unless("-R --dereference-recursive"),
        "rg" => reads_unless("--pre --hostname-bin -L --follow -z --search-zip"),
        "sort" => {
            reads_unless("-o --output --compress-program --files0-from -T --temporary-directory")
        }
        "uniq" if verb.is_empty() => Effect::Reads,
        "find" => reads_unless(
            "-exec -execdir -ok -okdir -delete -fprint -fprint0 -fprintf -fls -follow -L \
             -files0-from",
        ),
        "sed" => match arguments {
            ["-n", script, files @ ..]
                if prints_lines(script) && !files.iter().any(|f| f.starts_with('-')) =>
            {
                Effect::Reads
            }
            _ => Effect::Runs,
        },
        "git" => git(arguments),
        "curl" | "wget" if only_loopback(arguments) => Effect::Runs,
        "curl" | "wget" | "ssh" | "scp" | "sftp" | "nc" | "ncat" | "telnet" | "ftp" | "gh" => {
            Effect::Browses
        }
        "npm" | "pnpm" | "bun" => installs_on("install i ci add update publish dlx"),
        "yarn" if verb.is_empty() => Effect::Installs,
        "yarn" | "uv" | "poetry" | "bundle" | "gem" | "composer" => {
            installs_on("install add sync update pip publish")
        }
        "pip" | "pip3" | "pipx" | "conda" | "mamba" | "micromamba" => {
            installs_on("install download create")
        }
        _ if is_python(program) && arguments.starts_with(&["-m", "pip"]) => {
            effect_of("pip", &arguments[2..])
        }
        "cargo" => installs_on("install add fetch update publish search"),
        "go" if matches!(arguments, ["mod", "download" | "tidy", ..]) => Effect::Installs,
        "go" | "apt" | "apt-get" | "brew" | "dnf" | "rustup" => {
            installs_on("get install update upgrade")
        }
        "sudo" | "su" | "doas" | "pkexec" => Effect::Usurps,
        "crewbook" if !among(verb, "help") && !arguments.is_empty() => Effect::Usurps,
        _ => Effect::Runs,
    }
}

fn git(arguments: &[&str]) -> Effect {
    let Some((verb, rest)) = arguments.split_first() else { return Effect::Runs };
    let only_looks = match *verb {
        "branch" | "tag" | "remote" => {
            rest.iter().all(|word| among(word, "-a -r -v -vv -l --list --show-current --all"))
                || rest.first().is_some_and(|word| among(word, "-l --list"))
        }
        "config" => {
            rest.first().is_some_and(|word| among(word, "--get --get-all --list -l get list"))
        }
        "stash" | "worktree" | "submodule" => {
            rest.first().is_some_and(|word| among(word, "list show status"))
        }
        verb => among(verb, GIT_READS),
    };
    let runs = ["--output", "--ext-diff", "-O", "--open-files-in-pager"]
        .iter()
        .any(|option| rest.iter().any(|word| is_option(word, option)));
    if only_looks {
        if runs { Effect::Runs } else { Effect::Reads }
    } else if among(verb, "push pull fetch clone ls-remote submodule") {
        Effect::Installs
    } else if *verb == "clean" {
        Effect::Sweeps
    } else if among(
        verb,
        "init add commit stash checkout switch restore reset merge rebase cherry-pick revert rm \
         mv tag branch remote config worktree am",
    ) {
        Effect::WritesGit
    } else {
        Effect::Runs
    }
}

/// The arguments that may be paths: not a pattern, a program's text or a delimiter.
pub(super) fn paths(words: &[Word]) -> Vec<&Word> {
    let Some((first, rest)) = unwrapped(words).split_first() else { return Vec::new() };
    let from_file = rest.iter().any(|word| {
        is_option(&word.text, "-f")
            || is_option(&word.text, "--file")
            || word.text.starts_with("--files")
    });
    let mut pattern_is_due = among(name(first), "grep egrep fgrep rg sed awk jq") && !from_file;
    let value_options = match name(first) {
        "expr" => return Vec::new(),
        "cut" | "paste" => "-d",
        "sort" => "-t",
        "awk" => "-F",
        _ if pattern_is_due => "-e --regexp -A -B -C -m",
        _ => "",
    };
    let (mut paths, mut rest) = (Vec::new(), rest.iter());
    while let Some(word) = rest.next() {
        let gives_pattern = is_option(&word.text, "-e") || is_option(&word.text, "--regexp");
        pattern_is_due &= !gives_pattern;
        if among(&word.text, value_options) {
            rest.next();
        } else if word.text.starts_with('-') || !std::mem::take(&mut pattern_is_due) {
            paths.push(word);
        }
    }
    paths
}

/// Whether `word` gives `option`, also as `-xo` for `-o`, or as `--out=x` for `--output`.
fn is_option(word: &str, option: &str) -> bool {
    match (option.strip_prefix("--"), word.strip_prefix("--")) {
        (Some(long), Some(typed)) => {
            let typed = typed.split('=').next().unwrap_or_default();
            !typed.is_empty() && long.starts_with(typed)
        }
        (None, None) if option.len() == 2 => word.starts_with('-') && word.contains(&option[1..]),
        _ => word == option,
    }
}

/// `10,20p`. Any other script might write or execute.
fn prints_lines(script: &str) -> bool {
    let range = script.strip_suffix('p');
    range.is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || matches!(c, ',' | '$')))
}

/// The sandbox has a loopback of its own, so a server that the command started needs no network.
fn only_loopback(arguments: &[&str]) -> bool {
    let is_loopback = |word: &str| {
        let address = word.split_once("://").map_or(word, |(_, rest)| rest);
        among(address.split([':', '/']).next().unwrap_or_default(), "localhost 127.0.0.1")
    };
    arguments.iter().any(|word| is_loopback(word))
        && arguments.iter().all(|word| !word.contains("://") || is_loopback(word))
}

/// The arguments that a well-known program would create, change or remove.
pub(super) fn written(words: &[Word]) -> Vec<&Word> {
    let Some((first, rest)) = unwrapped(words).split_first() else { return Vec::new() };
    let operands: Vec<&Word> = rest.iter().filter(|word| !word.text.starts_with('-')).collect();
    let in_place = rest.iter().any(|word| is_option(&word.text, "-i"));
    match name(first) {
        "rm" | "rmdir" | "mv" | "touch" | "mkdir" | "tee" | "unlink" => operands,
        "cp" | "ln" | "truncate" => operands.last().copied().into_iter().collect(),
        "chmod" | "chown" => operands.into_iter().skip(1).collect(),
        "sed" if in_place => operands.last().copied().into_iter().collect(),
        "git" => written_by_git(&words[words.len() + 1 - canonical(words).len()..]),
        _ => Vec::new(),
    }
}

/// The files that a subcommand names. `.` is left out, as it is everyday use.
fn written_by_git(words: &[Word]) -> Vec<&Word> {
    let Some((action, rest)) = words.split_first() else { return Vec::new() };
    let dashes = rest.iter().position(|word| word.text == "--").unwrap_or(rest.len());
    let is_file = |(at, word): &(usize, &Word)| match action.text.as_str() {
        _ if word.text.starts_with('-') || word.text == "." => false,
        "rm" | "mv" | "restore" => true,
        "checkout" => *at > dashes || word.text.contains('.'),
        _ => false,
    };
    rest.iter().enumerate().filter(is_file).map(|(_, word)| word).collect()
}

/// Whether the program acts on a link itself, and not on what the link leads to.
pub(super) fn spares_link_targets(words: &[Word]) -> bool {
    unwrapped(words).first().is_some_and(|first| among(name(first), "rm unlink mv"))
}
