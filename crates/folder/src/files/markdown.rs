//! Which lines of a Markdown page are fenced code.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// What a line is, as far as fences go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Prose,
    Opening,
    Code,
    Closing,
}

/// Each line with what it is. A fence counts at any indentation and among tags such as `<example>`,
/// since people and models put it there and mean code.
pub fn parts<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<(Part, &'a str)> {
    let mut parts = Vec::from_iter(lines.into_iter().map(|line| (Part::Prose, line)));
    // Most pages have no code, and an audit reads thousands.
    if !parts.iter().any(|(_, line)| line.contains("```") || line.contains("~~~")) {
        return parts;
    }
    let (mut page, mut starts) = (String::new(), Vec::new());
    for line in parts.iter().map(|(_, line)| line.trim()) {
        starts.push(page.len());
        let is_tag = line.starts_with('<') && !line.starts_with("<!--");
        page.extend([if is_tag { "\\" } else { "" }, line, "\n"]);
    }
    let line_at =
        |offset: usize| starts.partition_point(|start| *start <= offset).saturating_sub(1);
    let mut is_fenced = false;
    for (event, span) in Parser::new(&page).into_offset_iter() {
        let mut mark = |first, rest| {
            let lines = parts.get_mut(line_at(span.start)..=line_at(span.end.saturating_sub(1)));
            for (at, (part, _)) in lines.into_iter().flatten().enumerate() {
                *part = if at == 0 { first } else { rest };
            }
        };
        match event {
            // The block's text follows, and leaves only a closing fence so marked.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                is_fenced = true;
                mark(Part::Opening, Part::Closing);
            }
            Event::Text(_) if is_fenced => mark(Part::Code, Part::Code),
            Event::End(TagEnd::CodeBlock) => is_fenced = false,
            _ => {}
        }
    }
    parts
}

/// What is inside the fence, if all of `reply` is one block of code.
pub fn unfenced(reply: &str) -> Option<&str> {
    let reply = reply.trim();
    match &parts(reply.split_inclusive('\n'))[..] {
        [(Part::Opening, first), inner @ .., (end, last)]
            if inner.iter().all(|(part, _)| *part == Part::Code) =>
        {
            // A small model may close the fence on the last line of its code.
            let closing = if *end == Part::Closing { last } else { "```" };
            reply.strip_prefix(first)?.strip_suffix(closing)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fences_are_found() {
        for (page, expected) in [
            ("a\n```sh\nb\n\n```\nc", "POCCXP"),
            ("````\n```\n~~~\n````\na", "OCCXP"),
            ("1. a\n       ```\n# b\n       ```\nc", "POCXP"),
            ("<example>\n```\na\n```\n</example>", "POCXP"),
            ("<!--\n```\n-->\na", "PPPP"),
            ("```a``` b\nc", "PP"),
            ("> ```\n> a\n> ```\nb", "OCXP"),
            ("```\n```\n```\na\n\n", "OXOCC"),
        ] {
            let letter = |(part, _)| ['P', 'O', 'C', 'X'][part as usize];
            let found: String = parts(page.lines()).into_iter().map(letter).collect();
            assert_eq!(found, expected, "{page}");
        }
    }

    #[test]
    fn only_a_fence_around_the_whole_is_taken_off() {
        for (reply, inner) in [
            ("```md\n  a\n```\n", Some("  a\n")),
            ("```\na```", Some("a")),
            ("```\na", None),
            ("```\na\n```\nb\n```\nc\n```", None),
            ("See:\n```\na\n```", None),
        ] {
            assert_eq!(unfenced(reply), inner, "{reply}");
        }
    }
}
