use std::fs;

use crewbook_folder::{Project, RelPath};
use pulldown_cmark::{Event, Options, Parser, TagEnd};

use crate::{Bibliography, Style, attachments};

const LIBRARY: &str = r#"% Kept by ann@example.org
@String{jws = "Journal of " # {Work}}
@article{lee2021,
  author = {Lee, Ann and M{\"u}ller, J{\"o}rg}, title = {Rest \& \emph{work}},
  journal = jws, year = 2021, month = mar, volume = {12}, number = {3}, pages = {45--67},
  doi = {https://doi.org/10.5555/a\_b}, file = {Full Text:files/12/a.pdf:application/pdf},
}
@book{who2019, author = {{World Health Organization}}, title = {Sleep}, date = {2019-05/2020}, publisher = {WHO Press}}
@Book(berg2020, author = "Eva van der Berg and Bo Roy and Cy Day", title = "Naps (short)", year = "2020", publisher = "Pine")
@Comment{jabref-meta: databaseType:bibtex;}
"#;

fn project(files: &[(&str, &[u8])]) -> (tempfile::TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let project = Project::at(folder.path()).unwrap();
    (folder, project)
}

fn summary(files: &[(&str, &[u8])]) -> Vec<String> {
    let all = Bibliography::load(&project(files).1);
    let works = all.works().iter().map(|it| {
        format!("{} {} {:?} {} {:?}", it.key, it.authors.join("+"), it.year, it.title, it.files)
    });
    works.chain(all.problems().iter().map(|it| format!("{}:{}", it.file, it.line))).collect()
}

/// What a reader sees, with `_` around italics and `|` between paragraphs.
fn cited_from(library: &str, style: &str, markdown: &str) -> String {
    let (_folder, project) = project(&[("refs.bib", library.as_bytes())]);
    let (name, locale) = style.split_once(' ').map_or((style, None), |(name, it)| (name, Some(it)));
    let cited =
        Bibliography::load(&project).cite(markdown, || Style::load(&project, Some(name), locale));
    let cited = match cited {
        Ok(cited) => cited,
        Err(error) => return error.message,
    };
    let shown = Parser::new_ext(&cited, Options::ENABLE_FOOTNOTES).map(|event| match event {
        Event::Text(text) | Event::Code(text) => text.replace('\u{a0}', " "),
        Event::Start(pulldown_cmark::Tag::Emphasis) | Event::End(TagEnd::Emphasis) => "_".into(),
        Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) | Event::SoftBreak => "|".into(),
        Event::FootnoteReference(_) => "†".into(),
        _ => String::new(),
    });
    shown.collect()
}

fn cited(style: &str, markdown: &str) -> String {
    cited_from(LIBRARY, style, markdown)
}

#[test]
fn bibtex_loads_however_it_is_saved() {
    let utf16 = format!("\u{feff}{LIBRARY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", LIBRARY.replace('\n', "\r\n")).into_bytes();
    for bytes in [LIBRARY.into(), windows, utf16] {
        assert_eq!(
            summary(&[("lit/Refs.BIB", &bytes)]),
            [
                r#"lee2021 Lee+Müller Some(2021) Rest & work ["lit/files/12/a.pdf"]"#,
                "who2019 World Health Organization Some(2019) Sleep []",
                "berg2020 van der Berg+Roy+Day Some(2020) Naps (short) []",
            ]
        );
    }
}

#[test]
fn a_bad_entry_costs_no_other() {
    let text = "@book{a, title = {Open\n@book{b, title = {B}\n year = 1}\n@string{x = x # x}\n\
        @book{c, title = {C}, crossref = {c}, year = {in press}}\n@book{c, title = {Other}}";
    assert_eq!(
        summary(&[("a.bib", text.as_bytes())]),
        ["c  None C []", "a.bib:1", "a.bib:3", "a.bib:6"]
    );
}

#[test]
fn csl_json_is_told_from_other_json() {
    let items = r#"[
      {"id": "http://zotero.org/users/1/items/AB", "citation-key": "roy", "title": "On <i>naps</i>",
       "author": [{"family": "Roy", "given": "Bo"}], "issued": {"date-parts": [["2020", 0], [2021]]}, "custom": {}},
      7,
      {"id": 3, "title": "T", "editor": [{"literal": "UN"}], "issued": {"raw": "May 1999"}, "file": "t.pdf"}]"#;
    let files: [(_, &[u8]); 3] = [
        ("a.json", items.as_bytes()),
        ("b.json", br#"[{"id": 1, "title": "A task"}]"#),
        ("c.json", b"[{\"id\": 1, \"title\": \"Cut\",\n\"container-title\": "),
    ];
    assert_eq!(
        summary(&files),
        ["roy Roy Some(2020) On naps []", r#"3 UN Some(1999) T ["t.pdf"]"#, "a.json:4", "c.json:2"]
    );
}

#[test]
fn each_manager_s_file_field_is_read() {
    for (field, paths) in [
        (
            r"PDF:files/1/a.pdf:application/pdf;Snap\: x:files/2/b\;c.html:text/html",
            "files/1/a.pdf|files/2/b;c.html",
        ),
        (r"PDF:C\:\\Users\\ann\\a.pdf:application/pdf", "C:/Users/ann/a.pdf"),
        (r"/home/ann/a_b.pdf;C:\Users\ann\b.pdf", "/home/ann/a_b.pdf|C:/Users/ann/b.pdf"),
        (r":a.pdf:PDF;:D:\b.pdf:PDF;:http\://example.org/c:URL", "a.pdf|D:/b.pdf"),
        (r#":C$\backslash$:/ann/M{\"{u}}ller{\_}a.pdf:pdf"#, "C:/ann/Müller_a.pdf"),
        (":Users/ann/a.pdf:pdf", "/Users/ann/a.pdf"),
        ("file:///home/ann/a%20b.pdf", "/home/ann/a b.pdf"),
    ] {
        assert_eq!(attachments::paths(field).join("|"), paths);
    }
}

#[test]
fn a_source_is_known_by_its_path_or_its_only_name() {
    let text =
        br"@misc{a, file = {x/p.pdf}} @misc{b, file = {y/p.pdf}} @misc{c, file = {C:\z\Q.pdf}}";
    let (_folder, project) = project(&[("r.bib", text), ("x/p.pdf", b""), ("y/p.pdf", b"")]);
    let all = Bibliography::load(&project);
    for (path, key) in [("y/p.pdf", Some("b")), ("p.pdf", None), ("papers/q.pdf", Some("c"))] {
        let path = RelPath::try_from(path.to_owned()).unwrap();
        assert_eq!(all.work_in(&project, &path).map(|work| work.key.as_str()), key);
    }
}

#[test]
fn keys_become_citations() {
    let cases = [
        ("apa", "A [@lee2021, p. 3].", "A (Lee & Müller, 2021, p. 3)."),
        (
            "apa",
            "@lee2021 [pp. 3-4] and @berg2020.",
            "Lee and Müller (2021, pp. 3–4) and van der Berg et al. (2020).",
        ),
        ("apa", "Lee [-@lee2021, 7, my stress]", "Lee (2021, p. 7, my stress)"),
        (
            "apa",
            "[see @who2019; @lee2021]",
            "(see Lee & Müller, 2021; World Health Organization, 2019)",
        ),
        ("apa", "[@lee2021, @who2019]", "(Lee & Müller, 2021; World Health Organization, 2019)"),
        ("apa de", "@lee2021 [S. 3]", "Lee und Müller (2021, S. 3)"),
        ("mla", "@lee2021 nap [@lee2021, p. 3].", "Lee and Müller nap (Lee and Müller 3)."),
        ("ieee", "@who2019 nap [@lee2021, p. 3].", "World Health Organization [1] nap [2, p. 3]."),
        (
            "chicago-notes",
            "A [@lee2021, p. 3]. @who2019 too.",
            "A.† World Health Organization† too.",
        ),
        (
            "apa",
            "a@lee2021.org `[@x]` \\@x [@x](http://a.b) http://a.b/@x",
            "a@lee2021.org [@x] @x @x http://a.b/@x",
        ),
        ("apa", "[@lee2012]", "no bibliography has @lee2012 (the nearest key is @lee2021)"),
        (
            "iee",
            "[@lee2021]",
            "there is no citation style \"iee\". Use ieee or the path of a .csl file",
        ),
    ];
    let seen =
        cases.map(|(style, text, _)| cited(style, text).split('|').next().unwrap().to_owned());
    assert_eq!(seen, cases.map(|(_, _, expected)| expected));
}

#[test]
fn the_list_has_what_was_cited_and_stands_where_it_is_wanted() {
    let entry = "Lee, A., & Müller, J. (2021). Rest & work. _Journal of Work_, _12_(3), 45–67. https://doi.org/10.5555/a_b";
    let list = format!("::: references|{entry}|:::|");
    for (after, expected) in [
        ("", format!("References|{list}")),
        ("# Sources", format!("Sources|{list}")),
        ("::: references\n:::\n\nEnd", format!("{list}End|")),
    ] {
        assert_eq!(cited("apa", &format!("[-@lee2021]\n\n{after}")), format!("(2021)|{expected}"));
    }
}

#[test]
fn a_note_style_makes_no_note_within_a_note() {
    let text = cited("chicago-notes", "A.[^a] B [@who2019, p. 2].\n\n[^a]: See [@who2019, p. 1].");
    assert!(
        text.starts_with("A.† B.†|See World Health Organization, _Sleep_ (WHO Press, 2019), 1.|"),
        "{text}"
    );
    assert!(text.ends_with("|World Health Organization, _Sleep_, 2.|"), "{text}");
}

#[test]
fn an_entry_s_text_stays_text() {
    let title = "![a](b.png) <b> *c* [@d]";
    let text = cited_from(
        &format!("@book{{k, title = {{{title}}}, author = {{Roy, Bo}}}}"),
        "apa",
        "[@k]",
    );
    assert!(text.contains(&format!("_{title}_")), "{text}");
}

#[test]
fn without_a_bibliography_only_a_plain_citation_is_refused() {
    let (_folder, project) = project(&[]);
    let cite = |text| Bibliography::default().cite(text, || Style::load(&project, None, None));
    assert_eq!(cite("Ask @ann [or @bo].").unwrap(), "Ask @ann [or @bo].");
    assert_eq!(cite("[@lee2021]").unwrap_err().message, "no bibliography has @lee2021");
}

#[test]
fn a_name_s_own_capitals_survive_the_style() {
    let entry = r"@article{k, author = {{\noopsort{x}}Roy, Bo}, title = {On fMRI}, journal = {Physical Review A}, year = 2020}";
    assert!(
        cited_from(entry, "apa", "[@k]").contains("|Roy, B. (2020). On fMRI. _Physical Review A_.")
    );
    assert!(cited_from(entry, "chicago", "[@k]").contains("On fMRI"));
}

#[test]
fn json_as_other_programs_leave_it_is_read_or_reported() {
    let item = r#"[{"id": "a", "title": "Cafe\u0301", "issued": {"date-parts": [[2020.0]]}}]"#;
    let fenced = format!("```json\n{item}\n```");
    let files = [("a.json", item.as_bytes()), ("b.json", fenced.as_bytes())];
    assert_eq!(summary(&files), ["a  Some(2020) Café []", "b.json:1"]);
}

#[test]
fn a_year_without_a_month_is_followed_by_no_comma() {
    for kind in ["inproceedings", "misc", "online"] {
        let library = format!("@{kind}{{a, author = {{Lee, Ann}}, title = {{T}}, year = 2014}}");
        let shown = cited_from(&library, "apa", "[@a]");
        assert!(shown.contains("Lee, A. (2014). "), "{shown}");
    }
}
