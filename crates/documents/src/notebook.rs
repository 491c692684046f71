//! Jupyter's notebooks.

use serde_json::Value;

pub fn is_named_like_one(name: &str) -> bool {
    name.to_lowercase().ends_with(".ipynb")
}

/// Each cell under a heading, followed by its outputs. `None` if `json` is no notebook.
pub fn cells(json: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(json).ok()?;
    let mut blocks = Vec::new();
    for (number, cell) in (1..).zip(notebook["cells"].as_array()?) {
        blocks.push(format!("[cell {number}: {}]", cell["cell_type"].as_str()?));
        blocks.push(joined(&cell["source"]));
        for shown in cell["outputs"].as_array().into_iter().flatten() {
            blocks.extend([format!("[output of cell {number}]"), output(shown)]);
        }
    }
    let blocks = blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty());
    Some(blocks.flat_map(|block| [block, "\n"]).collect())
}

fn output(output: &Value) -> String {
    match (output["output_type"].as_str(), output["data"].as_object()) {
        (Some("error"), _) => {
            format!("{}: {}", joined(&output["ename"]), joined(&output["evalue"]))
        }
        (_, Some(data)) => {
            let text = ["text/markdown", "text/plain"].iter().find_map(|kind| data.get(*kind));
            let unseen = data.keys().filter(|kind| text.is_none() || kind.starts_with("image/"));
            let unseen = unseen.map(|kind| format!("[{kind} is not shown]"));
            text.map(joined).into_iter().chain(unseen).collect::<Vec<_>>().join("\n")
        }
        _ => joined(&output["text"]),
    }
}

/// Text is saved as one string, or as a list of its lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => text.as_str().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cells_come_with_their_outputs_and_without_pictures() {
        let notebook = json!({ "cells": [
            { "cell_type": "markdown", "source": "# Bees" },
            { "cell_type": "code", "source": ["x = 1\n", "x"], "outputs": [
                { "output_type": "stream", "text": ["hi\n"] },
                { "output_type": "display_data", "data": { "image/png": "AAAA", "text/plain": ["<Figure>"] } },
                { "output_type": "error", "ename": "KeyError", "evalue": "'a'" },
            ] },
        ] });
        assert_eq!(
            cells(&notebook.to_string()).unwrap(),
            "[cell 1: markdown]\n# Bees\n[cell 2: code]\nx = 1\nx\n[output of cell 2]\nhi\n\
             [output of cell 2]\n<Figure>\n[image/png is not shown]\n[output of cell 2]\nKeyError: 'a'\n"
        );
        assert_eq!(cells("{}"), None);
    }
}
