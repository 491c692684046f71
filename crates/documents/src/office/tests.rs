use std::io::{Cursor, Write};

use crate::{Content, Kind, Unreadable, extract};

fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[track_caller]
fn check(bytes: &[u8], kind: Kind, expected: &str) {
    let (found, Content::Text(text)) = extract(bytes).unwrap() else { panic!("it has pages") };
    assert_eq!(found, kind);
    assert!(text.contains(expected), "{text}");
}

#[test]
fn rtf_keeps_its_code_page_and_its_scripts() {
    let rtf = br"{\rtf1\ansi\ansicpg1250 \'b3\'b9ka: 10{\super\fs20 -6} H\sub 2\nosupersub O 4{\super th} a\\sub b\par}";
    check(rtf, Kind::Rtf, "łąka: 10⁻⁶ H₂O 4<sup>th</sup> a");
}

#[test]
fn opendocument_shifts_text_by_its_style() {
    let names = ["office", "text", "style"]
        .map(|name| format!("xmlns:{name}='urn:oasis:names:tc:opendocument:xmlns:{name}:1.0'"));
    let content = format!(
        "<office:document-content {}><office:automatic-styles><style:style style:name='T1' \
         style:family='text'><style:text-properties style:text-position='super 58%'/></style:style>\
         </office:automatic-styles><office:body><office:text><text:p>10<text:span \
         text:style-name='T1'>6</text:span> x<text:span text:style-name='T1'>a&amp;b</text:span>\
         </text:p></office:text></office:body></office:document-content>",
        names.join(" ")
    );
    let parts =
        [("mimetype", "application/vnd.oasis.opendocument.text"), ("content.xml", &content)];
    check(&archive(&parts), Kind::Odt, "10⁶ x<sup>a&b</sup>");
}

#[test]
fn a_workbook_says_that_it_hides_cells() {
    let main = "xmlns='http://schemas.openxmlformats.org/spreadsheetml/2006/main'";
    let office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let book = format!(
        "<workbook {main} xmlns:r='{office}'><sheets><sheet name='A' sheetId='1' r:id='a'/></sheets></workbook>"
    );
    let links = format!(
        "<Relationships xmlns='http://schemas.openxmlformats.org/package/2006/relationships'>\
         <Relationship Id='a' Type='{office}/worksheet' Target='a.xml'/></Relationships>"
    );
    let sheet = format!(
        "<worksheet {main}><sheetData><row r='1'><c r='A1' t='inlineStr'><is><r><t>m</t></r><r><rPr>\
         <vertAlign val='superscript'/></rPr><t>2</t></r><r><t> each</t></r></is></c></row>\
         <row r='2' hidden='1'><c r='A2'><v>7</v></c></row></sheetData></worksheet>"
    );
    let parts =
        [("xl/workbook.xml", &*book), ("xl/_rels/workbook.xml.rels", &links), ("xl/a.xml", &sheet)];
    check(&archive(&parts), Kind::Xlsx, "m² each");
    check(&archive(&parts), Kind::Xlsx, super::HIDDEN);
}

#[test]
fn what_is_no_document_says_why() {
    assert_eq!(extract(&archive(&[("a.txt", "a")])), Err(Unreadable::OtherArchive));
    assert_eq!(
        extract(&archive(&[("mimetype", "application/epub+zip")])),
        Err(Unreadable::Damaged)
    );
    assert_eq!(extract(b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"), Err(Unreadable::NotADocument));
}
