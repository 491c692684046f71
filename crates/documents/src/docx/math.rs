//! An equation as LaTeX, which models read best.

use super::xml::Node;

pub(super) fn latex(node: &Node) -> String {
    let part = |name: &str| node.child(name).map(latex).unwrap_or_default();
    let each = |name: &str| node.all(name).map(latex).collect::<Vec<_>>();
    let setting = |name: &str| node.value(&[&format!("{}Pr", node.name), name]);
    let script = |mark: char, name: &str| match part(name) {
        text if text.is_empty() => text,
        text => format!("{mark}{{{text}}}"),
    };
    let scripts = || script('_', "sub") + &script('^', "sup");
    let base = || match part("e") {
        text if text.chars().count() == 1 => text,
        text => format!("{{{text}}}"),
    };
    let command = |name: &str| format!("\\{name}{{{}}}", part("e"));
    match node.name.as_str() {
        "t" => node.text.clone(),
        "del" | "moveFrom" => String::new(),
        "f" if setting("type") == Some("noBar") => {
            format!("{{{} \\atop {}}}", part("num"), part("den"))
        }
        "f" => format!("\\frac{{{}}}{{{}}}", part("num"), part("den")),
        "sSup" | "sSub" | "sSubSup" => base() + &scripts(),
        "sPre" => format!("{{}}{}{}", scripts(), base()),
        "rad" => match part("deg") {
            degree if degree.is_empty() => command("sqrt"),
            degree => command(&format!("sqrt[{degree}]")),
        },
        "nary" => format!("{}{} {}", setting("chr").unwrap_or("∫"), scripts(), part("e")),
        "d" => {
            let fence = |name, usual| {
                setting(name).unwrap_or(usual).replace('{', "\\{").replace('}', "\\}")
            };
            fence("begChr", "(") + &each("e").join(&fence("sepChr", "|")) + &fence("endChr", ")")
        }
        "func" => format!(" {}{{{}}}", part("fName"), part("e")),
        "limLow" => part("e") + &script('_', "lim"),
        "limUpp" => part("e") + &script('^', "lim"),
        "acc" => match setting("chr").unwrap_or("\u{302}") {
            "\u{302}" => command("hat"),
            "\u{303}" => command("tilde"),
            "\u{304}" | "\u{305}" => command("bar"),
            "\u{307}" => command("dot"),
            "\u{308}" => command("ddot"),
            "\u{20d7}" => command("vec"),
            other => command(&format!("overset{{{other}}}")),
        },
        "bar" if setting("pos") == Some("top") => command("overline"),
        "bar" => command("underline"),
        "groupChr" => {
            let side = if setting("pos") == Some("top") { "overset" } else { "underset" };
            command(&format!("{side}{{{}}}", setting("chr").unwrap_or("⏟")))
        }
        "m" => format!("\\begin{{matrix}}{}\\end{{matrix}}", each("mr").join(" \\\\ ")),
        "mr" => each("e").join(" & "),
        "eqArr" => each("e").join(" \\\\ "),
        "oMathPara" => each("oMath").join(" \\\\ "),
        _ => node.children.iter().map(latex).collect(),
    }
}
