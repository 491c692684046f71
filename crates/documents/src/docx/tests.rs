use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use super::*;

const REVISION: Option<Revision> = Some(Revision { author: "A & B", date: "2026-01-02T03:04:05Z" });
const RAISED: &str = r#"<w:vertAlign w:val="superscript"/>"#;
const ANCHOR: &str = r#"<w:r><w:footnoteReference w:id="7"/></w:r>"#;

fn archive(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A document with a link's target and two kinds of list. Its notes and header are there if used.
fn docx(body: &str) -> Vec<u8> {
    let level = |at, format, text| {
        format!(
            r#"<w:lvl w:ilvl="{at}"><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/></w:lvl>"#
        )
    };
    let numbering = format!(
        r#"<w:numbering><w:abstractNum w:abstractNumId="0">{}{}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>"#,
        level(0, "decimal", "%1."),
        level(1, "lowerRoman", "%1(%2)"),
    );
    let related = r#"<Relationships><Relationship Id="h" Type="x/header" Target="header1.xml"/>
        <Relationship Id="l" Type="x/hyperlink" Target="https://example.org/?a&amp;b" TargetMode="External"/>
        </Relationships>"#;
    let note = |root, id| {
        format!(
            r#"<w:{root}s><w:{root} w:id="{id}" w:author="Ann">{}</w:{root}></w:{root}s>"#,
            line(" See Smith.")
        )
    };
    let parts = [
        ("word/document.xml", "", format!("<w:document><w:body>{body}</w:body></w:document>")),
        ("word/_rels/document.xml.rels", "", related.into()),
        ("word/numbering.xml", "", numbering),
        ("word/footnotes.xml", "footnoteReference", note("footnote", 7)),
        ("word/comments.xml", "commentReference", note("comment", 3)),
        ("word/header1.xml", "headerReference", format!("<w:hdr>{}</w:hdr>", line("Draft"))),
    ];
    let used = parts.iter().filter(|(_, sign, _)| body.contains(sign));
    archive(&used.map(|(name, _, xml)| (*name, xml.as_bytes())).collect::<Vec<_>>())
}

fn styled(text: &str, format: &str) -> String {
    let format = if format.is_empty() { String::new() } else { format!("<w:rPr>{format}</w:rPr>") };
    format!(r#"<w:r>{format}<w:t xml:space="preserve">{text}</w:t></w:r>"#)
}

fn run(text: &str) -> String {
    styled(text, "")
}

fn p(content: &[&str]) -> String {
    format!("<w:p>{}</w:p>", content.concat())
}

fn line(text: &str) -> String {
    p(&[&run(text)])
}

fn item(list: u8, level: u8, text: &str) -> String {
    let number = format!(r#"<w:ilvl w:val="{level}"/><w:numId w:val="{list}"/>"#);
    p(&["<w:pPr><w:numPr>", &number, "</w:numPr></w:pPr>", &run(text)])
}

fn heading(text: &str) -> String {
    p(&[r#"<w:pPr><w:pStyle w:val="Heading2"/></w:pPr>"#, &run(text)])
}

fn link(text: &str) -> String {
    format!(r#"<w:hyperlink r:id="l">{}</w:hyperlink>"#, run(text))
}

fn field(instruction: &str, result: &str) -> String {
    let end = |kind| format!(r#"<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>"#);
    let instruction = format!("<w:r><w:instrText>{instruction}</w:instrText></w:r>");
    [end("begin"), instruction, end("separate"), run(result), end("end")].concat()
}

fn table() -> String {
    let row = |a: &str, b: &str| format!("<w:tr><w:tc>{a}</w:tc><w:tc>{b}</w:tc></w:tr>");
    let rows =
        row(&line("Item name"), &line("Cost")) + &row(&(line("Tea") + &line("Milk")), "<w:p/>");
    format!("<w:tbl>{rows}</w:tbl>")
}

fn text_box(text: &str) -> String {
    let content = format!("<w:txbxContent>{}</w:txbxContent>", line(text));
    format!(
        "<w:r><mc:AlternateContent><mc:Choice>{content}</mc:Choice><mc:Fallback>{content}\
         </mc:Fallback></mc:AlternateContent></w:r>"
    )
}

fn body_of(bytes: &[u8]) -> String {
    let (mut zip, mut xml) = (zip::ZipArchive::new(Cursor::new(bytes)).unwrap(), String::new());
    zip.by_name("word/document.xml").unwrap().read_to_string(&mut xml).unwrap();
    xml.replace("<w:document><w:body>", "").replace("</w:body></w:document>", "")
}

fn change(
    body: &str,
    old: &str,
    new: &str,
    revision: Option<Revision>,
) -> Result<Vec<u8>, Refusal> {
    edit(&docx(body), Passage { old, new, everywhere: false }, revision)
}

#[test]
fn reading_keeps_the_meaning() {
    let symbol = |font, code| format!(r#"<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>"#);
    let half =
        "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>";
    let tracked =
        "<w:del><w:r><w:delText>a</w:delText></w:r></w:del><w:ins><w:r><w:t>b</w:t></w:r></w:ins>";
    let lists =
        [item(1, 0, "a"), item(1, 1, "b"), item(1, 1, "c"), item(1, 0, "d"), item(1, 1, "e")];
    for (body, expected) in [
        (p(&[&run("10"), &styled("-", RAISED), &styled("6", RAISED)]), "10⁻⁶"),
        (
            p(&[&run("x"), &styled("max", RAISED), &run(" 1"), &styled("st", RAISED)]),
            "x<sup>max</sup> 1st",
        ),
        (
            p(&[&styled("900", "<w:strike/>"), &styled("750", r#"<w:strike w:val="0"/>"#)]),
            "~~900~~750",
        ),
        (
            p(&[&symbol("Symbol", "F06D"), &symbol("Symbol", "B3"), &symbol("Wingdings", "F0FE")]),
            "μ≥☑",
        ),
        (
            p(&[&symbol("Webdings", "F021"), &styled("ab", r#"<w:rFonts w:ascii="Symbol"/>"#)]),
            "[symbol in Webdings]αβ",
        ),
        (p(&[half]), r"$\frac{1}{2}$"),
        (p(&[tracked, &styled("c", "<w:vanish/>")]), "{--a--}{++b++}[hidden: c]"),
        (p(&[&link("it"), &field("PAGE", "4")]), "[it](https://example.org/?a&b)4"),
        (p(&[&field(r#" HYPERLINK "http://a.b" \l "c""#, "it")]), "[it](http://a.b#c)"),
        (heading("A *b* _c_\u{a0}&lt;d&gt;") + "<w:p/>", "## A *b* _c_ <d>"),
        (lists.concat() + &item(2, 0, "f"), "1. a\n  1(i) b\n  1(ii) c\n2. d\n  2(i) e\n9. f"),
        (table(), "| Item name | Cost |\n| --- | --- |\n| Tea<br>Milk |  |"),
        (p(&[&run("a"), &text_box("Aside"), &run("b")]), "ab\n[text box] Aside"),
        (
            p(&[
                &run("a"),
                ANCHOR,
                r#"<w:r><w:commentReference w:id="3"/></w:r><w:headerReference/>"#,
            ]),
            "a[^1][comment 1]\n[^1]: See Smith.\n[comment 1 by Ann]: See Smith.\n[header] Draft",
        ),
    ] {
        assert_eq!(text(&docx(&body)).unwrap(), format!("{expected}\n"));
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    for (bytes, why) in [
        (docx(&p(&["<w:r><w:drawing><a:blip/></w:drawing></w:r>"])), Unreadable::ScannedDocx),
        (docx("<w:p>"), Unreadable::DamagedDocx),
        (docx(&("<w:sdt>".repeat(9999) + &"</w:sdt>".repeat(9999))), Unreadable::DamagedDocx),
        (archive(&[("a.txt", b"a")]), Unreadable::OtherArchive),
    ] {
        assert_eq!(text(&bytes), Err(why));
    }
}

#[test]
fn an_edit_reads_back_as_it_was_asked() {
    let power = p(&[&run("10"), &styled("6", RAISED)]);
    let list =
        heading("Terms") + &item(1, 0, "Pay rent.") + &item(1, 0, "Be quiet.") + &line("End.");
    let noted = p(&[&run("So it is."), ANCHOR]);
    for (body, old, new) in [
        (
            p(&[&run("Re"), &styled("nt is 9", "<w:b/>"), &run("00.")]),
            "Rent is 900",
            "Fee <is> & 950",
        ),
        (p(&["<w:r><w:t>a b</w:t><w:tab/><w:t>c d</w:t></w:r>"]), "b\tc", "x<br>y"),
        (power.clone(), "10⁶", "10⁷ cells"),
        (power, "⁶", ""),
        (p(&[&link("the study")]), "the study", "a paper"),
        (p(&[&link("it")]), "b)", "b) says so"),
        (p(&[&run("See "), &link("it"), &run(".")]), " [it](https://example.org/?a&b)", ""),
        (p(&[&link("the study")]), "[the study](https://example.org/?a&b)", "a paper"),
        (p(&[&run("Pay "), &styled("900", "<w:strike/>")]), "~~900~~", "750"),
        (table(), "Item name |", "Item |"),
        (table(), "Milk |  |", "Oat milk | 3 |"),
        (noted.clone(), "Smith", "Jones"),
        (noted.clone(), "is.[^1]", "is.[^1] Truly."),
        (noted.clone(), "Smith.", "Smith.\n    And more."),
        (list.clone(), "quiet.", "calm.\n3. Be kind."),
        (list.clone(), "## Terms", "Preamble.\n## Terms\nRead these."),
        (list.clone(), "End.", "End.\n## Annex"),
        (list.clone(), "1. Pay rent.\n2. Be", "1. Be"),
        (list, "2. Be quiet.\n", ""),
        (line("One. Two."), "One. ", "One.\n"),
        (line("One.") + &line("Two."), ".\nT", ". T"),
    ] {
        let expected = text(&docx(&body)).unwrap().replace(old, new);
        let edited = change(&body, old, new, None).unwrap_or_else(|why| panic!("{old}: {why}"));
        assert_eq!(text(&edited).unwrap(), expected);
        assert!(text(&change(&body, old, new, REVISION).unwrap()).unwrap().contains('{'), "{old}");
    }
    assert_eq!(text(&change(&noted, "is.[^1]", "is.", None).unwrap()).unwrap(), "So it is.\n");
}

#[test]
fn an_edit_keeps_the_bytes_and_formats_around_it() {
    let body = |fee, when| {
        let odd = "<w:p  w:rsidR='1' ><!-- kept --><w:r><w:t>&#65;</w:t></w:r></w:p>";
        odd.to_owned()
            + &p(&[&run("Rent is "), &styled(fee, "<w:b/>"), &styled(" a", "<w:i/>"), &run(when)])
    };
    let edited = change(&body("900", " month"), "is 900 a month", "is 950 a week", None);
    assert_eq!(body_of(&edited.unwrap()), body("950", " week"));

    let boxed = |words| p(&[&text_box(words)]);
    assert_eq!(body_of(&change(&boxed("Old"), "Old", "New", None).unwrap()), boxed("New"));
}

#[test]
fn a_part_keeps_its_encoding() {
    let saved = |words| {
        let xml = format!("\u{feff}<w:document><w:body>{}</w:body></w:document>", line(words));
        let xml: Vec<u8> = xml.encode_utf16().flat_map(u16::to_le_bytes).collect();
        archive(&[("word/document.xml", &xml), ("word/media/a.png", b"picture")])
    };
    let passage = Passage { old: "a", new: "ż", everywhere: true };
    assert_eq!(edit(&saved("a b a"), passage, None).unwrap(), saved("ż b ż"));
}

#[test]
fn a_tracked_change_can_be_changed_again() {
    let once =
        change(&line("Pay by the first day."), "first day", "very last week", REVISION).unwrap();
    assert_eq!(text(&once).unwrap(), "Pay by the {--first day--}{++very last week++}.\n");
    let twice =
        edit(&once, Passage { old: "last", new: "next", everywhere: false }, REVISION).unwrap();
    assert!(text(&twice).unwrap().ends_with("{++very ++}{--last--}{++next week++}.\n"));
    let xml = body_of(&twice);
    for id in 1..=5 {
        assert_eq!(
            xml.matches(&format!(r#"w:id="{id}" w:author="A &amp; B""#)).count(),
            1,
            "{xml}"
        );
    }
}

#[test]
fn what_is_not_words_is_refused() {
    let struck = p(&[&styled("old", "<w:strike/>"), &run(" a a")]);
    for (body, old, new, why) in [
        (&struck, "b", "c", Refusal::NotFound),
        (&struck, "a", "c", Refusal::Ambiguous(2)),
        (&struck, "old", "old", Refusal::NoChange),
        (&struck, "~~old~~", "old", Refusal::RemovesMark("~~".into())),
        (&struck, "a a", "a a[^2]", Refusal::AddsMark("[^2]".into())),
        (&struck, "old", "\u{7}", Refusal::ControlCharacter('\u{7}')),
        (&heading("Terms"), "## ", "", Refusal::RemovesMark("##".into())),
        (&table(), "name | Cost", "name", Refusal::RemovesMark("|".into())),
        (&table(), "Milk |  |", "Milk |  |\n| a | b |", Refusal::ChangesStructure),
    ] {
        assert_eq!(change(body, old, new, None), Err(why));
    }
}

#[test]
fn segments_are_put_back_with_their_tags() {
    let first =
        [&run("A very ")[..], &styled("big", "<w:b/>"), &run(" &lt; "), &link("dog"), ANCHOR];
    let bytes =
        docx(&(p(&first) + "<w:p/>" + &p(&[&run("Page "), &field("PAGE", "4"), &text_box("Box")])));
    let listed = segments(&bytes).unwrap();
    assert_eq!(
        listed.iter().map(|it| (it.id, it.place, it.text.as_str())).collect::<Vec<_>>(),
        [
            (0, Place::Body, "A very <1>big</1> &lt; <2>dog</2><3/>"),
            (2, Place::Body, "Page <1/>4<2/>"),
            (3, Place::TextBox, "Box"),
            (4, Place::Footnote, " See Smith."),
        ]
    );
    let replace = |texts: &[(usize, &str)]| {
        replace_segments(
            &bytes,
            &BTreeMap::from_iter(texts.iter().map(|(id, it)| (*id, (*it).into()))),
        )
    };
    let texts = [
        (0, "<2>Pies</2><3/> &lt; <1>duży</1>"),
        (2, "Strona <1/>4<2/>"),
        (3, "Pole"),
        (4, "Zob."),
    ];
    let polish = replace(&texts).unwrap();
    assert_eq!(
        text(&polish).unwrap(),
        "[Pies](https://example.org/?a&b)[^1] < duży\nStrona 4\n[text box] Pole\n[^1]: Zob.\n"
    );
    assert!(
        body_of(&polish).contains(&styled("duży", "<w:b/>")) && !body_of(&polish).contains("Box")
    );
    for (id, text, tag) in [
        (0, "<1>a</1><2>b</2>", "<3/>"),
        (0, "<1><2>b</1></2><3/>", "</1>"),
        (0, "<3/><3/>", "<3/>"),
        (0, "<9/>", "<9/>"),
        (2, "<2/>4<1/>", "<1/>"),
    ] {
        assert_eq!(replace(&[(id, text)]), Err(Refusal::BadTag(id, tag.into())));
    }
    assert_eq!(replace(&[(1, "a")]), Err(Refusal::NoSuchSegment(1)));
    let power = segments(&docx(&p(&[&run("x"), &styled("25", RAISED)]))).unwrap();
    assert_eq!(power[0].text, "x<1>25</1>");
}
