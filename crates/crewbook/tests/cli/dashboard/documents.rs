//! Adding, reading and downloading files.

use std::fs;
use std::os::unix::fs::symlink;

use crewbook_folder::document::Picture;
use crewbook_scripted::{done, say};

use super::{in_browser, start_form};
use crate::documents::{page, pdf};
use crate::lab::*;

const REPORT: &str = "# The roof\n\nThe minutes say that \"the roof was repaired in March at no cost \
    to the tenants\" (minutes.pdf, p. 2).[^cost]\n\n\
    | Building | Contractor | Commissioned | Completed | Inspected | Guarantee | Responsibility | Cost |\n\
    |-|-|-|-|-|-|-|-:|\n\
    | Northgate | Weatherproofing | January | March | April | Twenty years | Freeholder | 12,400 |\n\n\
    [^cost]: The insurer paid for it.\n";

fn minutes() -> Vec<u8> {
    pdf(&[
        page("The trustees met in the library, and all of them were present."),
        page("We heard that the roof was repaired in March at no cost to the tenants."),
    ])
}

#[test]
fn from_an_empty_folder_to_a_downloaded_word_file() {
    in_browser(|| {
        let mut lab = Lab::empty();
        lab.variables.remove("CREWBOOK_MODEL");
        // With no locale, Chromium saves no file under a name that has an accent.
        lab.variables.insert("LANG", "C.UTF-8".to_owned());
        fs::write(lab.home().join("minutes.pdf"), minutes()).unwrap();
        lab.script(|request| match request.agent().as_str() {
            "orchestrator" => nth(
                request,
                &[
                    delegate(&[("writer", "Report on minutes.pdf", &["Roof, März.docx"])]),
                    say("The report is ready."),
                ],
            ),
            _ => nth(request, &[read("minutes.pdf"), write("Roof, März.docx", REPORT)]),
        });
        lab.browse("documents", "fromAnEmptyFolder");

        let downloaded = fs::read(lab.home().join("Roof, März.docx")).unwrap();
        assert!(downloaded.starts_with(b"PK"));
        assert_eq!(downloaded, fs::read(lab.path("Roof, März.docx")).unwrap());
        assert_eq!(lab.agents(), ["orchestrator", "writer"], "a double click starts one run");
    });
}

#[test]
fn every_kind_of_output_is_read_as_its_run_left_it() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.write("minutes.pdf", minutes());
        lab.write("photos/roof.png", Picture::swatch([30, 90, 140]));
        lab.write(".env", "KEY=hush");
        let drawing = "<svg xmlns='http://www.w3.org/2000/svg' width='80' height='40'>\
                       <rect width='80' height='40' fill='teal'/></svg>";
        lab.replies([
            read("minutes.pdf"),
            write("a.md", REPORT),
            write("b.pdf", "# Letter\n\nDear tenants, the roof is sound.\n"),
            write("c.csv", "Flat;Rent\n\"1; rear\";950\n"),
            write("d.txt", "Plain <b>words</b>\n"),
            write("e.svg", drawing),
            done("Written."),
        ]);
        lab.crewbook(&["run", "--agent", "writer", "Write them all"]).exits(0);
        lab.write("a.md", "Rewritten by hand");
        fs::remove_file(lab.path("d.txt")).unwrap();
        fs::File::create(lab.home().join("huge.bin")).unwrap().set_len(101 << 20).unwrap();
        lab.browse("documents", "everyKindOfOutput");

        assert_eq!(fs::read_to_string(lab.home().join("a.md")).unwrap(), REPORT);
        assert_eq!([lab.read("a.md"), lab.read("a-2.md")], ["Rewritten by hand", "Dropped"]);
        assert!(!lab.path("huge.bin").exists() && !lab.path("claude.MD").exists());
    });
}

/// The dashboard, as the owner's browser reaches it.
struct Session {
    base: String,
    headers: [String; 2],
    _server: Ending,
}

impl Session {
    fn of(lab: &Lab) -> Self {
        let (_server, url) = lab.serving(lab.command(&["serve"]));
        let (start, headers) = start_form(&url);
        Self { base: start.trim_end_matches("start").to_owned(), headers, _server }
    }

    fn get(&self, address: &str) -> String {
        fetch(&format!("{}{address}", self.base), &["GET", &self.headers[0]])
    }

    fn upload(&self, folder: &str, names: &[&str]) -> String {
        let part = |name: &&str| {
            format!(
                "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\nNew\r\n"
            )
        };
        let body = String::from_iter(names.iter().map(part)) + "--b--\r\n";
        self.post(folder, body.len(), &body)
    }

    fn post(&self, folder: &str, length: usize, body: &str) -> String {
        let ([cookie, origin], length) = (&self.headers, format!("Content-Length: {length}"));
        let kind = "Content-Type: multipart/form-data; boundary=b";
        let head = ["POST", cookie, origin, kind, &length, "Accept: application/json"];
        send(&format!("{}files?in={folder}", self.base), &head, body)
    }
}

#[test]
fn an_upload_stays_inside_the_project_and_out_of_its_rules() {
    let lab = Lab::new();
    lab.write("AGENTS.md", "@style.md and @later.md");
    lab.write("style.md", "Old");
    lab.write("notes.txt", "Old");
    symlink(lab.home(), lab.path("out")).unwrap();
    symlink(".claude/agents", lab.path("roles")).unwrap();
    symlink(lab.home().join("new.txt"), lab.path("dangling.txt")).unwrap();
    let session = Session::of(&lab);
    let before = lab.files("");
    for (folder, name, why) in [
        ("", "../a.txt", "not a plain name"),
        ("..", "a.txt", "outside the project"),
        ("out", "a.txt", "outside the project"),
        ("", "dangling.txt", "outside the project"),
        ("", "claude.MD", "rules and records"),
        ("", "style.md", "rules and records"),
        ("", "later.md", "rules and records"),
        ("roles", "a.md", "rules and records"),
        ("CREW", "a.md", "rules and records"),
        ("crew/projects", "a.md", "rules and records"),
        (".GIT/hooks", "pre-commit", "private"),
        ("", ".mcp.json", "rules and records"),
        ("", ".env", "hidden file"),
        (".github", "a.yml", "hidden file"),
    ] {
        assert_has(&session.upload(folder, &["fine.txt", name]), why);
    }
    assert_has(&session.upload("", &[]), "no file was chosen");
    assert_eq!(lab.files(""), before);
    assert!(!lab.home().join("a.txt").exists() && !lab.home().join("new.txt").exists());

    assert_has(&session.upload("", &["notes.txt"]), "the new one is notes-2.txt");
    assert_has(&session.upload("", &["notes.txt"]), "notes-2.txt is there already");
    assert_eq!([lab.read("notes.txt"), lab.read("notes-2.txt")], ["Old", "New"]);
}

#[test]
fn secrets_are_not_shown_and_a_download_is_an_attachment() {
    let lab = Lab::new();
    lab.append("crew/crew.toml", "[sandbox]\nhidden = ['vault']\n");
    for secret in [".env", "prod.env", "vault/key.txt", ".git/config", "crew/.local/note"] {
        lab.write(secret, "hush");
    }
    fs::write(lab.home().join("diary.txt"), "hush").unwrap();
    symlink(".env", lab.path("keys.txt")).unwrap();
    symlink(lab.home().join("diary.txt"), lab.path("diary.txt")).unwrap();
    lab.write("a \"ż\";.html", "<script>x()</script>");
    let session = Session::of(&lab);

    let listing = session.get("files");
    assert_has(&listing, "ż");
    for name in [".env", "prod.env", "vault", "keys.txt", "diary.txt"] {
        assert!(!listing.contains(name), "{name}");
    }
    let paths = ".env prod.env vault/key.txt keys.txt diary.txt .git/config crew/.local/note \
                 ../../home/diary.txt";
    for path in paths.split_whitespace() {
        for route in ["file", "download"] {
            let response = session.get(&format!("{route}?path={path}"));
            assert!(response.contains("400 Bad") && !response.contains("hush"), "{route} {path}");
        }
    }
    let response = session.get("download?path=a%20%22%C5%BC%22%3B.html");
    assert_has(&response, "attachment; filename*=UTF-8''a%20%22%C5%BC%22%3B.html\r\n");
    assert_has(&response, "application/octet-stream");
}
