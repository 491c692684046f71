//! Small PDFs, for the tests and the benchmark.

/// One line in Helvetica. `y` counts upwards, on a page of 612 by 792.
pub(crate) fn text(x: i32, y: i32, size: i32, words: &str) -> String {
    format!("BT /A {size} Tf {x} {y} Td ({words}) Tj ET\n")
}

/// `catalog` and `page` add to those dictionaries. `more` are the objects from 4 on, and the font
/// `/B` is the first of them.
pub(crate) fn document(contents: &[String], catalog: &str, page: &str, more: &[&str]) -> Vec<u8> {
    let first = 4 + more.len();
    let kids: String = (0..contents.len()).map(|at| format!("{} 0 R ", first + 2 * at)).collect();
    let mut objects = vec![
        format!("<</Type/Catalog/Pages 2 0 R{catalog}>>"),
        format!("<</Type/Pages/Kids[{kids}]/Count {}>>", contents.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".to_owned(),
    ];
    objects.extend(more.iter().map(|object| (*object).to_owned()));
    for content in contents {
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {} 0 R\
             /Resources<</Font<</A 3 0 R/B 4 0 R>>>>{page}>>",
            objects.len() + 2
        ));
        objects.push(stream(content));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (at, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", at + 1);
    }
    let (size, start) = (objects.len() + 1, file.len());
    let trailer = format!("trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n");
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{table}{trailer}").into_bytes()
}

pub(crate) fn stream(content: &str) -> String {
    format!("<</Length {}>>\nstream\n{content}\nendstream", content.len())
}
