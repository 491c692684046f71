//! What a path alone says: the names that runners and interpreters look for.

use std::borrow::Cow;

use crewbook_folder::{RelPath, pattern};

/// By its name alone, whether a file that git ignores could decide how tests run.
pub fn steers_tests(path: &RelPath) -> bool {
    let (path, name) = (path.as_str(), path.name());
    if let Some((_, inside)) = path.rsplit_once("node_modules/") {
        // Scripts find these ahead of the real programs.
        return inside.strip_prefix(".bin/").is_some_and(is_system_program);
    }
    if pattern!(r"(?:^|/)(?:site|dist)-packages/").is_match(path) {
        return pattern!(r"-packages/(?:site|user)customize(?:\.py|/__init__\.py)$").is_match(path);
    }
    let is_output = pattern!(
        r"(?:^|/)(?:target|dist|build|out|coverage|vendor|__pycache__|\.?venv|\.tox|\.nox|\.\w*cache)/"
    );
    !is_output.is_match(path)
        && (is_runner_setting(path)
            || name == "go.work"
            || pattern!(r"_test\.go$|(?:^|/)__mocks__/").is_match(path)
            || shadowed_module(path).is_some_and(|module| !module.contains('/')))
}

fn is_system_program(name: &str) -> bool {
    pattern!(r"^(?:node|npm|npx|sh|bash|env|make|python3?|pytest|go|cargo|diff|cmp|grep)$")
        .is_match(name)
}

/// A file that a runner, or what starts it, reads without being told to.
pub(super) fn is_runner_setting(path: &str) -> bool {
    pattern!(
        r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc",
        r"|(?:site|user)customize\.py|[^/]+\.dist-info/entry_points\.txt",
        r"|\.npmrc|\.yarnrc(?:\.yml)?|\.pnpmfile\.cjs|bunfig\.toml|\.mocharc\.\w+|mocha\.opts|\.taprc",
        r"|\.babelrc(?:\.\w+)?|\.swcrc|\.nycrc(?:\.\w+)?|\.c8rc(?:\.json)?|\.env\.test(?:\.local)?",
        r"|(?:jest|vitest|vite|babel|ava|karma|playwright|cypress)\.(?:[\w-]+\.)?(?:config|conf|workspace|setup)\.\w+",
        r"|\.cargo/config(?:\.toml)?|\.config/nextest\.toml|rust-toolchain(?:\.toml)?",
        r"|\.rspec|phpunit\.xml(?:\.dist)?|GNUmakefile)$"
    )
    .is_match(path)
}

/// The settings of some tool that a check may run, such as a linter.
pub(super) fn is_tool_setting(path: &str) -> bool {
    let is_inert = pattern!(
        r"^\.(?:git.+|env(?:\..*)?|mailmap|(?:docker|npm)?ignore|editorconfig|keep|(?:readthedocs|travis)\.ya?ml)$"
    );
    let is_setting = pattern!(
        r"^(?:\..+|(?:eslint|prettier|stylelint)\.config\.\w+|[jt]sconfig(?:\..+)?\.json|biome\.jsonc?",
        r"|mypy\.ini|pylintrc|pyrightconfig\.json|(?:ruff|clippy|rustfmt|deny)\.toml|[Jj]ustfile",
        r"|Taskfile\.ya?ml|Rakefile)$"
    );
    let name = name(path);
    is_setting.is_match(name) && !is_inert.is_match(name)
}

/// The file or folder, if Python would import it in place of a runner or of what runners use.
pub(super) fn shadowed_module(path: &str) -> Option<&str> {
    let module = pattern!(
        r"^(?:(?:src|lib)/)?(?:pytest|_pytest|py|pluggy|iniconfig|unittest|doctest|nose2?|hypothesis|coverage",
        r"|sitecustomize|usercustomize|argparse|ast|bdb|calendar|dataclasses|datetime|decimal|difflib",
        r"|fnmatch|fractions|gettext|glob|inspect|json|linecache|locale|logging|pathlib|pdb|platform",
        r"|pprint|random|re|shlex|shutil|signal|statistics|subprocess|tempfile|textwrap|traceback",
        r"|typing|uuid|warnings)(?:\.pyc?$|/)"
    );
    let found = module.find(path).filter(|_| matches!(extension(path), "py" | "pyc"))?;
    Some(found.as_str().trim_end_matches('/'))
}

/// Named as some runner's discovery expects.
pub(super) fn is_test_name(path: &str) -> bool {
    let is_named = pattern!(
        r"^(?:tests?|test[_-].+|.+[._-](?:tests?|spec)|.+\.(?:test-d|cy|e2e))\.\w+$",
        r"|^(?:\w+(?:Tests?|Spec|IT)|Test\p{Lu}\w*)\.(?:java|kt|scala|cs|php|swift)$"
    );
    match extension(path) {
        "go" => path.ends_with("_test.go"),
        // Cargo goes by folders and attributes.
        "rs" => false,
        "bats" | "feature" => true,
        _ => is_code(path) && is_named.is_match(name(path)),
    }
}

/// Named as what a test compares its result with.
pub(super) fn is_expectation(path: &str) -> bool {
    pattern!(r"\.(?:snap|snapshot|ambr|golden|expected|approved)(?:\.\w+)?$").is_match(path)
        || !is_code(path) && pattern!(r"^(?:expected|golden)(?:[._-]|$)").is_match(name(path))
}

/// A folder's name that means tests wherever it is.
pub(super) fn is_test_folder(name: &str) -> bool {
    pattern!(r"^(?:[Tt]ests|__(?:tests?|snapshots|mocks|fixtures)__|test[_-]?data|.+\.Tests)$")
        .is_match(name)
}

/// A folder's name that often means tests, but that a library may give to a part of itself.
pub(super) fn may_be_test_folder(name: &str) -> bool {
    pattern!(
        r"^(?:test|testing|specs?|e2e|fixtures?|snapshots|goldens?|expected|mocks",
        r"|test[_-]?(?:utils?|helpers?|support|cases|suite|lib)|\w+[_-]tests)$"
    )
    .is_match(name)
}

pub(super) fn is_dependency_list(path: &str) -> bool {
    pattern!(
        r"^(?:.+\.lock|package-lock\.json|pnpm-lock\.yaml|go\.(?:work\.)?sum|.*requirements.*\.txt|Pipfile|Gemfile)$"
    )
    .is_match(name(path))
}

pub(super) fn is_code(path: &str) -> bool {
    is_script(path)
        || pattern!(
            r"^(?:pyi?|rs|go|rb|php|java|kt|scala|cs|swift|c|h|cc|cpp|hpp|sh|bash|pl|lua|exs?|dart|vue|svelte)$"
        )
        .is_match(extension(path))
}

/// JavaScript or TypeScript.
pub(super) fn is_script(path: &str) -> bool {
    matches!(extension(path), "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx")
}

pub(super) fn is_document(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "rst" | "adoc")
}

pub(super) fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The name up to its first dot.
pub(super) fn stem(path: &str) -> &str {
    name(path).split('.').next().unwrap_or_default()
}

/// The module that a test is named after: `a` for `test_a.py` and for `a.test.js`.
pub(super) fn subject(test: &str) -> Cow<'_, str> {
    pattern!(r"^test[_-]|[_-](?:test|spec)$").replace(stem(test), "")
}

pub(super) fn extension(path: &str) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Empty for the project's own folder.
pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders that `path` lies in, the outermost first.
pub(super) fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Where `path` leads from `folder`, unless that is outside the project.
pub(super) fn join(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    (!path.starts_with('/')).then(|| parts.join("/"))
}
