use std::io::{Cursor, Read, Write};

use super::*;
use crate::document::{Content, plain};

const WORD: &str = r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main""#;
const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn none(_: &str) -> Result<Vec<u8>, String> {
    Err("there is none".to_owned())
}

fn made(markdown: &str, format: Format) -> Vec<u8> {
    set(markdown, format, None, &none).unwrap().bytes
}

/// It must be well-formed.
fn part(docx: &[u8], name: &str) -> String {
    let (mut zip, mut xml) = (zip::ZipArchive::new(Cursor::new(docx)).unwrap(), String::new());
    zip.by_name(name).unwrap().read_to_string(&mut xml).unwrap();
    roxmltree::Document::parse(&xml).unwrap();
    xml
}

fn outline(markdown: &str) -> String {
    let (document, _) = markdown::parse(markdown, &none).unwrap();
    let lines = document.body.iter().map(|block| match &block.content {
        Content::Paragraph(role, spans) => {
            format!("{}{role:?} {}", ">".repeat(block.within.len()), plain(spans))
        }
        _ => "other".to_owned(),
    });
    Vec::from_iter(lines).join(" | ")
}

#[test]
fn blocks_keep_their_text_and_their_place() {
    for (markdown, expected) in [
        ("- a\n  - b\n-\n- > c", ">Compact a | >>Compact b | >Compact  | >>Body c"),
        ("---\ntitle: \"A: b\"\n---\nText", "Title A: b | Body Text"),
        ("---\nNote: kept\n---\nText", "other | Heading(2) Note: kept | Body Text"),
        ("::: references\nA\n\nB\n:::\n\nC", "Reference A | Reference B | Body C"),
        ("::: references\nA\\. B\n:::", "Reference A. B"),
        ("About ~5 to 6~ and a \\^b^", "Body About ~5 to 6~ and a ^b^"),
        ("[run](javascript:go) <b>x</b><!-- no -->", "Body run (javascript:go) <b>x</b>"),
        ("<!-- a --> b", "Body  b"),
        ("a\u{1}b [^none]", "Body a\u{FFFD}b [^none]"),
    ] {
        assert_eq!(outline(markdown), expected);
    }
}

#[test]
fn a_file_saved_on_windows_gives_the_same_bytes() {
    for format in [Format::Docx, Format::Pdf] {
        assert_eq!(made("\u{FEFF}# A\r\n\r\n    b\r\n", format), made("# A\n\n    b\n", format));
    }
}

#[test]
fn any_change_shows() {
    for format in [Format::Docx, Format::Pdf] {
        let mut bytes = made(&format!("# {}", mark::blank()), format);
        assert!(is_untouched(&bytes));
        bytes[40] ^= 1;
        assert!(!is_untouched(&bytes) && !is_untouched(&bytes[..bytes.len() - 9]));
    }
}

#[test]
fn text_never_becomes_markup_and_only_web_links_are_live() {
    let docx = made(
        "`</w:t>` [a](file:///etc/x) [b](https://a.org/?x=\"1\"&y)[^n]\n\n[^n]: ]]> 10^6^",
        Format::Docx,
    );
    assert!(part(&docx, "word/document.xml").contains("&lt;/w:t&gt;"));
    assert!(part(&docx, "word/footnotes.xml").contains("superscript"));
    let links = part(&docx, "word/_rels/document.xml.rels");
    assert!(links.contains("https://a.org/?x=%221%22&amp;y") && !links.contains("file:"));
}

#[test]
fn what_is_not_set_is_said() {
    let remarks = set("<b>a</b>\n\n[^x]: b", Format::Pdf, None, &none).unwrap().remarks;
    assert_eq!(remarks, [Remark::HtmlShownAsText, Remark::UnusedNote("x".to_owned())]);
    let error = |markdown: &str| set(markdown, Format::Pdf, None, &none).unwrap_err();
    assert!(matches!(error("a[^n]\n\n[^n]: 合 א"), Error::MissingLetters(it) if it == ['א', '合']));
    assert!(matches!(error("![](a%20b.png)"), Error::Picture { path, .. } if path == "a b.png"));
    assert!(matches!(error(&"a".repeat(MAX_BYTES + 1)), Error::TooLong));
    let wide = format!("{}|\n{}|", "|a".repeat(21), "|-".repeat(21));
    assert!(matches!(error(&wide), Error::TooManyColumns(21)));
}

#[test]
fn what_outgrows_a_page_goes_on_to_the_next() {
    let pages = |markdown: &str| {
        made(markdown, Format::Pdf).windows(9).filter(|it| it == b"/MediaBox").count()
    };
    let long = "word<br>".repeat(120);
    assert_eq!(pages(""), 1);
    assert_eq!(pages(&format!("|a|\n|-|\n|{long}|")), 3);
    assert_eq!(pages(&format!("a[^n]\n\n[^n]: {long}")), 3);
    assert_eq!(pages(&"x".repeat(5000)), 2);
    assert_eq!(pages(&format!("{} a", ">".repeat(5000))), 1);
}

#[test]
fn a_reference_gives_its_styles_page_and_header_and_none_of_its_text() {
    let relation = |kind: &str, target: &str| {
        format!(r#"<Relationship Id="{kind}" Type="{OFFICE}/{kind}" Target="{target}.xml"/>"#)
    };
    let own = ["styles", "header", "numbering", "comments"].map(|it| relation(it, it)).concat();
    let section = r#"<w:sectPr><w:headerReference w:type="default" r:id="header"/><w:pgSz w:w="12240" w:h="15840"/></w:sectPr>"#;
    let style = r#"<w:style w:styleId="Nagwek1"><w:name w:val="heading 1"/></w:style>"#;
    let lists = r#"<w:abstractNum w:abstractNumId="0"/><w:num w:numId="7"/>"#;
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in [
        ("[Content_Types].xml", r#"<Default Extension="xml" ContentType="a/b"/>"#.to_owned()),
        ("_rels/.rels", relation("officeDocument", "word/main")),
        ("word/_rels/main.xml.rels", format!("<Relationships>{own}</Relationships>")),
        (
            "word/main.xml",
            format!(r#"<w:document {WORD} xmlns:r="{OFFICE}">Private{section}</w:document>"#),
        ),
        ("word/styles.xml", format!("\u{FEFF}<w:styles {WORD}>{style}</w:styles>")),
        ("word/numbering.xml", format!("<w:numbering {WORD}>{lists}</w:numbering>")),
        ("word/header.xml", format!("<w:hdr {WORD}>Letterhead</w:hdr>")),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    let reference = Reference::read(zip.finish().unwrap().get_ref()).unwrap();
    let with = |format| set("# A\n\n- b", format, Some(&reference), &none).unwrap().bytes;
    let docx = with(Format::Docx);
    let (body, styles) = (part(&docx, "word/document.xml"), part(&docx, "word/styles.xml"));
    for kept in ["Nagwek1", r#"w:w="12240""#, "headerReference", r#"<w:numId w:val="8"/>"#] {
        assert!(body.contains(kept), "{kept}");
    }
    assert!(
        !body.contains("Private") && !styles.contains("Heading1") && styles.contains("Heading2")
    );
    assert!(part(&docx, "word/header.xml").contains("Letterhead"));
    assert!(part(&docx, "word/numbering.xml").contains(r#"w:numId="7""#));
    assert!(String::from_utf8_lossy(&with(Format::Pdf)).contains("[0 0 612 792]"));
    assert!(matches!(Reference::read(b"text"), Err(Error::Reference(_))));
}
