//! A worktree works like the checkout, with no setting.

use std::path::Path;

use crewbook_scripted::Reply;
use serde_json::{Value, json};

use crate::lab::*;

const RUN: [&str; 7] = ["run", "--auto", "--trust", "--json", "--plan", "../plan.json", "Build it"];

/// A lab with a sandbox and these programs.
fn lab_with(programs: &[&str]) -> Option<Lab> {
    programs.iter().all(|program| have(program, on_path(program))).then(Lab::confined)?
}

/// Runs a script as the owner.
#[track_caller]
fn shell(lab: &Lab, script: &str) -> String {
    lab.write(
        lab.home().join(".gitconfig"),
        "[user]\nname = Owner\nemail = owner@example.com\n[protocol \"file\"]\nallow = always\n",
    );
    Ran::from(lab.program("sh").args(["-ec", script]).spawn().unwrap()).exits(0).stdout
}

/// Runs a plan in which each task's brief is a script for its coder.
fn run(lab: &mut Lab, tasks: &[Value]) -> Ran {
    let (mut tasks, mut scripts) = (tasks.to_vec(), Vec::<(String, Reply)>::new());
    for (at, task) in tasks.iter_mut().enumerate() {
        let (file, brief) = (format!("step-{at}.sh"), format!("Step number {at}"));
        lab.write(&file, task["brief"].as_str().unwrap());
        lab.git(&["add", &file]);
        lab.git(&["commit", "-qm", "Step", "--allow-empty", &file]);
        scripts.push((brief.clone(), bash(&format!("sh -e {file}"))));
        (task["id"], task["brief"]) = (at.to_string().into(), brief.into());
    }
    lab.write("../plan.json", json!({ "tasks": tasks }).to_string());
    lab.script(move |request| {
        let own = scripts.iter().find(|(brief, _)| request.task().contains(brief));
        let own = own.filter(|_| request.agent() == "coder").map(|(_, reply)| reply.clone());
        nth(request, own.as_slice())
    });
    lab.crewbook(&RUN)
}

/// The plan must end done. Gives its branch.
#[track_caller]
fn passes(lab: &mut Lab, tasks: &[Value]) -> String {
    let report = run(lab, tasks).json();
    assert_eq!(report["status"], "done", "{}\n{}", report["summary"], lab.results().join("\n"));
    report["branch"].as_str().unwrap().to_owned()
}

fn task(script: &str, check: &str) -> Value {
    json!({ "brief": script, "check": check })
}

#[test]
fn generated_files_come_along_but_not_secrets_or_what_is_tied_to_the_checkout() {
    let Some(mut lab) = lab_with(&[]) else { return };
    lab.write("crew/crew.toml", "[sandbox]\nhidden = ['dist/key.pem']\n");
    lab.write(".gitignore", "_version.py\ndist\nbuild\n*.log\n");
    lab.write(".worktreeinclude", "wanted.log\n");
    lab.write("src/app.py", "");
    lab.commit();
    lab.append(".gitignore", "not-yet\n");
    let made =
        "src/_version.py dist/a.js dist/key.pem build/CMakeCache.txt wanted.log x.log not-yet";
    made.split(' ').for_each(|path| lab.write(path, "made"));
    let check = "cat src/_version.py dist/a.js wanted.log && test src/app.py -nt dist/a.js && \
                 for f in dist/key.pem build x.log crew/.local; do test ! -e $f || exit 1; done";
    let branch = passes(
        &mut lab,
        &[task("echo new > dist/a.js; touch a; sleep 0.1; touch src/app.py", check)],
    );
    assert_eq!(lab.git(&["diff", "--name-only", "HEAD", &branch]), "a");
    assert_eq!(lab.read("dist/a.js"), "made");
}

fn with_submodules() -> Option<Lab> {
    let lab = lab_with(&[])?;
    lab.commit();
    shell(
        &lab,
        "for name in inner outer; do git init -q ../$name; echo $name > ../$name/file; done
         (cd ../inner; git add -A; git commit -qm Inner)
         (cd ../outer; echo made > .gitignore; git submodule -q add ../inner; git add -A; git commit -qm Outer)
         git submodule -q add ../outer vendor; git submodule -q update --init --recursive
         git commit -qm Vendor; git config submodule.recurse true
         touch vendor/made; rm -rf ../inner ../outer",
    );
    Some(lab)
}

#[test]
fn submodules_are_there_without_their_remotes() {
    let Some(mut lab) = with_submodules() else { return };
    let check = "grep outer vendor/file && grep inner vendor/inner/file && test -e vendor/made && \
                 git status && touch vendor/left-by-a-check";
    let branch = passes(&mut lab, &[task("touch a", check)]);
    assert_eq!(lab.git(&["diff", "--name-only", "HEAD", &branch]), "a");
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn work_in_a_submodule_fails_the_task_and_is_kept_even_if_the_owner_takes_the_rest() {
    let Some(mut lab) = with_submodules() else { return };
    run(&mut lab, &[task("touch a vendor/inner/fix", "true")]).exits(3);
    let inbox = lab.json(&["inbox"]);
    assert!(lab.requests().iter().any(|r| r.task().contains("A submodule holds vendor/inner/fix")));
    lab.crewbook(&["approve", &id(&inbox["items"][0])]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert_has(&shell(&lab, "find ~/.cache/crewbook/worktrees -name fix"), "vendor/inner/fix");
}

#[test]
fn a_scaffolders_repository_becomes_plain_files() {
    let Some(mut lab) = lab_with(&[]) else { return };
    lab.commit();
    shell(&lab, "true");
    let script = "mkdir -p app/sub; cd app; touch main sub/file; git init -q; git add main
                  git commit -qm New; git -C sub init -q";
    let branch = passes(&mut lab, &[task(script, "true")]);
    assert_eq!(lab.git(&["diff", "--name-only", "HEAD", &branch]), "app/main\napp/sub/file");
    assert_eq!(lab.events("refused"), Vec::<Value>::new());
}

#[test]
fn a_sparse_checkout_stays_sparse_and_loses_nothing() {
    let Some(mut lab) = lab_with(&[]) else { return };
    ["here/a", "away/b"].iter().for_each(|path| lab.write(path, "text"));
    lab.commit();
    lab.git(&["sparse-checkout", "set", "here", "crew", ".claude"]);
    let branch =
        passes(&mut lab, &[task("mkdir new; touch here/c new/d", "test -e here/a -a ! -e away")]);
    assert_eq!(lab.git(&["diff", "--name-only", "HEAD", &branch]), "here/c\nnew/d");
}

#[test]
fn a_filter_is_the_owners_version_and_never_the_coders() {
    let Some(mut lab) = lab_with(&[]) else { return };
    lab.write(".gitattributes", "*.rot filter=rot\n");
    lab.write("rot.sh", "tr a-z n-za-m\n");
    shell(
        &lab,
        "git init -q; git config filter.rot.clean 'sh rot.sh'; git config filter.rot.smudge 'sh rot.sh'
         echo heron > a.rot; git add -A; git commit -qm Start",
    );
    let script = "echo 'touch ~/ran 2>/dev/null; tr a-z n-za-m' > rot.sh; echo egret > b.rot";
    let branch = passes(&mut lab, &[task(script, "grep heron a.rot && grep egret b.rot")]);
    assert_eq!(lab.git(&["show", &format!("{branch}:b.rot")]), "rterg");

    lab.write("rot.sh", "touch ~/ran; tr a-z n-za-m\n");
    lab.write("a.rot", "crane\n");
    let refused = lab.crewbook(&RUN);
    assert_has(&(refused.stdout + &refused.stderr), "runs rot.sh as a filter");
    assert!(!lab.home().join("ran").exists());
}

#[test]
fn large_files_are_whole_and_git_can_compare_them_in_the_sandbox() {
    let Some(mut lab) = lab_with(&["git-lfs"]) else { return };
    shell(&lab, "git init -q; git lfs install --local; git lfs track '*.bin'; echo heron > a.bin");
    lab.commit();
    let script = "grep heron a.bin; seq 9999 > a.bin; git status --short; git diff";
    let branch = passes(&mut lab, &[task(script, "seq 9999 | cmp - a.bin")]);
    assert_has(&lab.results()[0], "+size 48888");
    assert_has(&lab.git(&["show", &format!("{branch}:a.bin")]), "size 48888");
}

/// Two tasks each add a package at the same time, and a third needs both.
fn packages_are_added(lab: &mut Lab, add: &str) {
    shell(
        lab,
        r#"for name in old one two; do
             mkdir -p ../$name; echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > ../$name/package.json
             touch ../$name/index.js; tar -czf $name.tgz -C .. $name
           done
           echo node_modules > .gitignore; printf 'package-lock.json merge=keep\npnpm-lock.yaml merge=keep\n' > .gitattributes
           git init -q; git config merge.keep.driver true"#,
    );
    shell(lab, &format!("cd app; {add} ../old.tgz"));
    lab.commit();
    let before = lab.files(".");
    let app =
        "cd app && node -e \"require('old'); require('one'); process.exit(require('lib') - 2)\"";
    let tasks = [
        task(&format!("echo 'module.exports = 2' > lib/index.js; cd app; {add} ../one.tgz"), app),
        task(&format!("cd lib; {add} ../two.tgz"), "cd lib && node -e \"require('two')\""),
        json!({ "brief": "touch a", "after": ["0", "1"], "check": format!("{app} && cd ../lib && node -e \"require('two')\"") }),
    ];
    passes(lab, &tasks);
    let mut after = lab.files(".");
    after.retain(|path, _| path.iter().any(|part| part == "node_modules"));
    assert!(after.iter().all(|(path, file)| before.get(path) == Some(file)));
    // The next plan takes over those worktrees' packages, without what they added.
    passes(
        lab,
        &[task("touch b", "cd app && node -e \"require('old')\" && ! node -e \"require('one')\"")],
    );
}

fn workspace(lab: &Lab, link: &str) {
    lab.write("lib/index.js", "module.exports = 1\n");
    lab.write("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#);
    let app = json!({ "name": "app", "version": "1.0.0", "dependencies": { "lib": link } });
    lab.write("app/package.json", app.to_string());
}

#[test]
fn tasks_add_packages_to_an_npm_workspace() {
    let Some(mut lab) = lab_with(&["npm"]) else { return };
    workspace(&lab, "*");
    lab.write("package.json", r#"{"name": "top", "workspaces": ["app", "lib"]}"#);
    packages_are_added(&mut lab, "npm install --offline --no-audit");
}

#[test]
fn tasks_add_packages_to_a_pnpm_workspace() {
    let Some(mut lab) = lab_with(&["pnpm"]) else { return };
    workspace(&lab, "workspace:*");
    lab.write("package.json", r#"{"name": "top"}"#);
    lab.write("pnpm-workspace.yaml", "packages: [app, lib]\nupdateNotifier: false\n");
    packages_are_added(&mut lab, "pnpm add --offline");
}

/// An environment with the records that an editable install leaves: a path, and a finder.
fn editable_install(lab: &Lab, environment: &Path, flags: &str) {
    ["src/by_path.py", "flat/by_finder.py"].iter().for_each(|file| lab.write(file, "X = 1\n"));
    lab.write("src/json.py", "raise SystemExit('this shadows the standard library')\n");
    lab.write(".gitignore", ".venv\n");
    lab.commit();
    let python = environment.join("bin/python");
    let site = shell(
        lab,
        &format!(
            "python3 -m venv {flags} '{}'; '{}' -c 'import site; print(site.getsitepackages()[0])'",
            environment.display(),
            python.display()
        ),
    );
    let (site, top) = (Path::new(site.trim()), lab.project.display());
    lab.write(site.join("app.pth"), format!("{top}/src\nimport __editable___app_finder\n"));
    lab.write(
        site.join("__editable___app_finder.py"),
        format!(
            "import sys, importlib.util\nMAPPING = {{'by_finder': '{top}/flat/by_finder.py'}}\n\
             class Finder:\n  def find_spec(name, *_):\n    \
             return importlib.util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None\n\
             sys.meta_path.append(Finder)\n"
        ),
    );
}

const EDIT: &str = "echo 'X = 2' | tee src/by_path.py flat/by_finder.py";
const IMPORTS: &str = "-c 'import json, by_path, by_finder; assert by_path.X == by_finder.X == 2'";

#[test]
fn a_task_installs_into_its_own_copy_of_the_projects_python_environment() {
    let Some(mut lab) = lab_with(&["python3"]) else { return };
    lab.write("wheel/extra.py", "def main(): print('extra')\n");
    for (file, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\nextra = extra:main\n"),
        ("RECORD", ""),
    ] {
        lab.write(format!("wheel/extra-1.dist-info/{file}"), text);
    }
    shell(&lab, "cd wheel; python3 -m zipfile -c ../extra-1-py3-none-any.whl *");
    editable_install(&lab, &lab.path(".venv"), "");
    let active = format!("{}:{}", lab.path(".venv/bin").display(), lab.variables["PATH"]);
    lab.variables.insert("PATH", active);
    let script = format!("{EDIT}; pip install --no-index *.whl; echo extra > requirements.txt");
    passes(&mut lab, &[task(&script, &format!("extra && .venv/bin/python -I {IMPORTS}"))]);
    assert!(!lab.path(".venv/bin/extra").exists());
}

#[test]
fn an_environment_outside_the_project_imports_the_worktrees_code() {
    let Some(mut lab) = lab_with(&["python3"]) else { return };
    let environment = lab.home().join("environment");
    editable_install(&lab, &environment, "--without-pip");
    passes(&mut lab, &[task(EDIT, &format!("{}/bin/python {IMPORTS}", environment.display()))]);
}

#[test]
fn go_has_the_owners_modules_and_keeps_its_builds() {
    let Some(mut lab) = lab_with(&["go", "python3"]) else { return };
    lab.write("go.mod", "module app\n\ngo 1.21\n");
    lab.write("app.go", "package app\n\nimport _ \"example.com/one\"\n");
    lab.variables.insert("GOSUMDB", "off".into());
    shell(
        &lab,
        r#"export GOFLAGS=-modcacherw
           for name in one two; do
             module=example.com/$name; at=~/proxy/$module/@v; mkdir -p $at ~/$module@v1.0.0
             echo "module $module" | tee $at/v1.0.0.mod > ~/$module@v1.0.0/go.mod
             echo "package $name" > ~/$module@v1.0.0/a.go; echo '{"Version": "v1.0.0"}' > $at/v1.0.0.info
             (cd; python3 -c "import sys, zipfile as z
with z.ZipFile(sys.argv[1], 'w') as f: [f.write(p) for p in sys.argv[2:]]" $at/v1.0.0.zip $module@v1.0.0/*)
           done
           GOPROXY=file://$HOME/proxy go get example.com/one@v1.0.0
           GOPROXY=file://$HOME/proxy go mod download example.com/two@v1.0.0"#,
    );
    lab.commit();
    let script = "echo 'import _ \"example.com/two\"' >> app.go; go get example.com/two@v1.0.0";
    passes(&mut lab, &[task(script, "go build ./...")]);
    let check = "go build -v ./... 2> /tmp/built && ! grep example.com /tmp/built";
    passes(&mut lab, &[task("touch a", check)]);
}

#[test]
fn a_reviewer_builds_where_the_coder_has() {
    let Some(mut lab) = lab_with(&[]) else { return };
    lab.write("Cargo.toml", "");
    lab.write(
        "build.sh",
        "echo built >> \"$CARGO_TARGET_DIR/log\"; echo builds: $(wc -l < target/log)",
    );
    lab.commit();
    lab.write("../plan.json", r#"{"tasks": [{"id": "a", "brief": "Build"}]}"#);
    lab.replies([bash("sh build.sh")]);
    lab.crewbook(&RUN).exits(0);
    assert_has(&lab.results()[1], "builds: 2");
}

#[test]
fn commands_read_the_owners_caches_and_keep_their_own() {
    let Some(mut lab) = lab_with(&[]) else { return };
    lab.write(lab.home().join(".cache/ms-playwright/browser"), "heron\n");
    lab.write(
        "look.sh",
        "cat $PLAYWRIGHT_BROWSERS_PATH/browser; touch $PLAYWRIGHT_BROWSERS_PATH/new\n\
         mkdir -p $XDG_CACHE_HOME; echo run >> $XDG_CACHE_HOME/runs\n\
         echo $(cat $XDG_CACHE_HOME/runs) CI=$CI $TERM $PIP_INDEX_URL.\n",
    );
    lab.variables.insert("TERM", "xterm".into());
    lab.variables.insert("PIP_INDEX_URL", "http://owner:secret@localhost/simple".into());
    lab.replies([bash("sh look.sh")]);
    (0..2).for_each(|_| _ = lab.run_as("coder"));
    let told = lab.results().join("\n");
    ["heron", "run run CI= xterm ."].iter().for_each(|part| assert_has(&told, part));
    assert!(!lab.home().join(".cache/ms-playwright/new").exists());
}
