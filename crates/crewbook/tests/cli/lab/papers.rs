//! Made-up papers, and a model that mines them.

use std::fs;

use crewbook_scripted::{ReceivedRequest, Reply};
use serde_json::json;

use super::{Lab, nth, read, write};

pub(crate) const MINE_PAPERS: [&str; 4] = ["workflow", "run", "mine-papers", "PAPERS=papers"];
pub(crate) const CLAIMS_A_PAPER: usize = 5;

fn findings(paper: &str) -> [String; CLAIMS_A_PAPER] {
    ["flew further", "danced for longer", "stored more pollen", "swarmed later", "slept less"].map(
        |what| format!("In the second summer of the study, the colonies of {paper} {what} than those that were left alone."),
    )
}

/// The paper that a task of `mine-papers` is about, and the file that it is to write.
pub(crate) fn paper_of(request: &ReceivedRequest) -> (String, String) {
    let task = request.task();
    let named =
        |label: &str| task.split_once(label).unwrap().1.split('`').next().unwrap().to_owned();
    (named("Input: `"), named("Output: `"))
}

fn mine(request: &ReceivedRequest) -> Reply {
    let (source, output) = paper_of(request);
    let name = source.trim_start_matches("papers/").trim_end_matches(".txt");
    let claims = findings(name).map(|words| json!({ "claim": words[35..], "quotation": words }));
    let handoff = json!({ "source": source, "claims": claims }).to_string();
    nth(request, &[read(&source), write(&output, &handoff)])
}

impl Lab {
    pub(crate) fn with_papers(count: usize) -> Self {
        let mut lab = Self::new();
        for name in (0..count).map(|number| format!("site-{number}")) {
            lab.write(format!("papers/{name}.txt"), findings(&name).join("\n\n"));
        }
        lab.script(mine);
        lab
    }

    /// In the file's order.
    pub(crate) fn claim_ids(&self) -> Vec<String> {
        let claims = self.read("crew/claims.md");
        claims.lines().filter_map(|line| Some(line.strip_prefix("## ")?.to_owned())).collect()
    }

    /// Of all the copies that the journal keeps.
    pub(crate) fn stored_bytes(&self) -> u64 {
        let entries = |folder| fs::read_dir(folder).unwrap().map(Result::unwrap);
        let blobs = entries(self.path("crew/.local/blobs")).flat_map(|shelf| entries(shelf.path()));
        blobs.map(|blob| blob.metadata().unwrap().len()).sum()
    }
}
