//! The project's files that the checks' commands run, followed through scripts and recipes.

use std::collections::BTreeSet;

use crewbook_folder::pattern;
use serde_json::Value;

use super::names;
use super::tree::Tree;

#[derive(Default)]
pub(super) struct Reach {
    /// What is run, or is given to a runner as its settings.
    pub(super) executed: BTreeSet<String>,
    /// What is only looked at, as by `grep`.
    pub(super) operands: BTreeSet<String>,
    /// The build tags that Go is given.
    pub(super) tags: BTreeSet<String>,
    pub(super) runs_doctests: bool,
    /// The scripts and targets that were followed, as they may call each other in a ring.
    followed: BTreeSet<(String, String)>,
}

impl Reach {
    pub(super) fn of(commands: &[&str], tree: &Tree) -> Self {
        let mut reach = Self::default();
        commands.iter().for_each(|command| reach.shell(command, "", tree));
        reach
    }

    fn shell(&mut self, script: &str, folder: &str, tree: &Tree) {
        self.runs_doctests |= script.contains("doctest");
        let mut folder = folder.to_owned();
        for (command, is_judged) in simple_commands(&script.replace("\\\n", " ")) {
            let words = shlex::split(command).unwrap_or_default();
            match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
                ["cd", to] => folder = names::join(&folder, to).unwrap_or_default(),
                // Something else decides whether its output is right, so it is the product.
                words if is_judged => self.operands.extend(paths(&folder, words)),
                words => self.command(words, &folder, tree),
            }
        }
    }

    fn command(&mut self, words: &[&str], folder: &str, tree: &Tree) {
        let is_prefix = pattern!(
            r"^(?:\w+=.*|-.*|\d+[smh]?|!|\{|if|then|else|do|env|exec|time|timeout|nice|xvfb-run|cross-env",
            r"|npx|c8|nyc|uv|poetry|pipenv|pdm|hatch|bundle|coverage|run)$"
        );
        let start = words.iter().take_while(|word| is_prefix.is_match(word)).count();
        let [program, arguments @ ..] = &words[start..] else { return };
        self.options(arguments, folder);
        let mut plain = arguments.iter().copied().filter(|word| !word.starts_with('-'));
        let after = |flags: &[&str]| {
            arguments.windows(2).find(|pair| flags.contains(&pair[0])).map(|pair| pair[1])
        };
        let inside = |flags| {
            after(flags).and_then(|to| names::join(folder, to)).unwrap_or_else(|| folder.to_owned())
        };
        match names::name(program) {
            "npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all" => {
                let folder = inside(&["--prefix", "-C", "--cwd", "--dir"]);
                plain.for_each(|name| {
                    self.package_script(if name == "t" { "test" } else { name }, &folder, tree)
                });
            }
            "make" | "gmake" | "just" => {
                self.recipes(plain.collect(), &inside(&["-C"]), after(&["-f"]), tree)
            }
            "tox" => self.tox(folder, tree),
            "sh" | "bash" | "zsh" | "dash" if let Some(script) = after(&["-c", "-ec"]) => {
                self.shell(script, folder, tree)
            }
            name if is_interpreter(name) => match after(&["-m"]) {
                Some(module) => {
                    self.module(module, folder);
                    if module == "coverage" {
                        self.executed.extend(paths(
                            folder,
                            &Vec::from_iter(plain.filter(|word| word.ends_with(".py"))),
                        ));
                    }
                }
                None => {
                    let is_script = |word: &&str| {
                        tree.has(folder, word)
                            && after(&["-r", "--require", "--import"]) != Some(word)
                    };
                    self.executed.extend(
                        plain.find(is_script).and_then(|script| names::join(folder, script)),
                    );
                }
            },
            _ if program.contains('/') => self.executed.extend(names::join(folder, program)),
            "grep" | "test" | "[" | "cat" | "wc" | "jq" | "head" | "tail" => {
                self.operands.extend(paths(folder, arguments))
            }
            _ => {}
        }
    }

    /// Notes the files that options tell a runner to load.
    fn options(&mut self, arguments: &[&str], folder: &str) {
        let words = Vec::from_iter(arguments.iter().flat_map(|word| word.splitn(2, '=')));
        for pair in words.windows(2) {
            match pair[0] {
                "--require" | "--import" | "--loader" | "--config" | "--rcfile"
                | "--setupFiles" | "--test-reporter" | "--env-file" | "--file" => {
                    self.executed.extend(names::join(folder, pair[1]))
                }
                "-c" if pattern!(r"\.(?:ini|toml|cfg|json)$").is_match(pair[1]) => {
                    self.executed.extend(names::join(folder, pair[1]));
                }
                "-r" if pair[1].starts_with("./") && names::is_script(pair[1]) => {
                    self.executed.extend(names::join(folder, pair[1]));
                }
                "-tags" | "--tags" => {
                    self.tags.extend(pair[1].split([',', ' ']).map(str::to_owned))
                }
                _ => {}
            }
        }
    }

    /// `python -m`. A package that is run this way is the product, or a runner's own source.
    fn module(&mut self, module: &str, folder: &str) {
        self.executed.extend(names::join(folder, &format!("{}.py", module.replace('.', "/"))));
    }

    fn package_script(&mut self, name: &str, folder: &str, tree: &Tree) {
        let Some(path) = names::join(folder, "package.json") else { return };
        if !self.followed.insert((path.clone(), name.to_owned())) {
            return;
        }
        let package: Value = serde_json::from_str(&tree.text(&path)).unwrap_or_default();
        for hook in ["pre", "", "post"] {
            if let Some(script) = package["scripts"][format!("{hook}{name}")].as_str() {
                self.shell(script, folder, tree);
            }
        }
    }

    fn recipes(&mut self, mut targets: Vec<&str>, folder: &str, file: Option<&str>, tree: &Tree) {
        let mut known =
            file.into_iter().chain(["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"]);
        let Some(path) =
            known.find(|name| tree.has(folder, name)).and_then(|name| names::join(folder, name))
        else {
            return;
        };
        let text = expanded(&tree.text(&path));
        let rules = pattern!(r"(?m)^([\w/%-][^:=\n]*):([^=\n].*)?\n((?:[ \t].*\n?|\n)*)");
        let rules =
            Vec::from_iter(rules.captures_iter(&text).map(|rule| {
                [1, 2, 3].map(|group| rule.get(group).map_or("", |found| found.as_str()))
            }));
        targets.retain(|target| {
            rules.iter().any(|[names, ..]| names.split_whitespace().any(|name| name == *target))
        });
        let mut targets: Vec<&str> = targets;
        if targets.is_empty() {
            targets.extend(rules.first().and_then(|[names, ..]| names.split_whitespace().next()));
        }
        while let Some(target) = targets.pop() {
            // What makes a file is a part of the build.
            if target.contains('.') || !self.followed.insert((path.clone(), target.to_owned())) {
                continue;
            }
            for [_, needs, recipe] in rules
                .iter()
                .filter(|[names, ..]| names.split_whitespace().any(|name| name == target))
            {
                targets.extend(needs.split_whitespace());
                self.shell(&pattern!(r"(?m)^\s+[@+-]*").replace_all(recipe, ""), folder, tree);
            }
        }
    }

    fn tox(&mut self, folder: &str, tree: &Tree) {
        let Some(path) = names::join(folder, "tox.ini") else { return };
        if self.followed.insert((path.clone(), String::new())) {
            let text =
                tree.text(&path).replace("{toxinidir}", ".").replace("{envpython}", "python");
            for commands in pattern!(r"(?m)^commands\w*\s*=(.*(?:\n[ \t].*)*)").captures_iter(&text)
            {
                self.shell(&commands[1], folder, tree);
            }
        }
    }
}

fn is_interpreter(name: &str) -> bool {
    pattern!(
        r"^(?:sh|bash|zsh|dash|source|\.|python[\d.]*|node|tsx|ts-node|deno|ruby|perl|php|lua)$"
    )
    .is_match(name)
}

fn paths(folder: &str, words: &[&str]) -> Vec<String> {
    words.iter().filter_map(|word| names::join(folder, word)).collect()
}

/// Each simple command, and whether its output goes on to something that compares it.
fn simple_commands(script: &str) -> Vec<(&str, bool)> {
    let command = pattern!(r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\d?>&\d|[^;&|()\n'"\\])+"#);
    let compares = pattern!(r"^\|\s*(?:grep|diff|cmp|jq)\b");
    let is_judged = |found: &regex::Match| {
        compares.is_match(&script[found.end()..]) || script[..found.start()].ends_with("$(")
    };
    command.find_iter(script).map(|found| (found.as_str(), is_judged(&found))).collect()
}

/// A Makefile with its simple variables filled in.
fn expanded(makefile: &str) -> String {
    let makefile = makefile.replace("\\\n", " ");
    let variables =
        Vec::from_iter(pattern!(r"(?m)^(\w+)\s*[:?]?=\s*(.*)$").captures_iter(&makefile));
    let filled = pattern!(r"\$[({](\w+)[)}]").replace_all(&makefile, |used: &regex::Captures| {
        let value =
            variables.iter().find(|variable| variable[1] == used[1]).map(|variable| &variable[2]);
        value.unwrap_or(if &used[1] == "MAKE" { "make" } else { "" }).to_owned()
    });
    filled.into_owned()
}
