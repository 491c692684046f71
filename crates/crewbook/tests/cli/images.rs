//! Agents look at images.

use crewbook_folder::document::Picture;
use crewbook_folder::{Hash, Project, blobs};

use crate::clients::on_each_client;
use crate::lab::*;
use crate::providers::{WIRES, on_wire};

/// How every PNG starts, in Base64.
const PNG: &str = "iVBORw0KGgo";

fn with_mock_up(lab: &mut Lab) {
    lab.write("mock-up.png", Picture::swatch([9, 9, 9]));
    lab.replies([read("mock-up.png"), progress(50, "Build it.")]);
}

fn has_image(lab: &Lab) -> bool {
    lab.requests().last().unwrap().body.to_string().contains(PNG)
}

#[test]
fn an_image_is_shown_on_every_wire_and_again_after_a_pause() {
    for model in WIRES {
        let mut lab = on_wire(model);
        with_mock_up(&mut lab);
        lab.crewbook(&["run", "--agent", "coder", "--limit", "turns=2", "Look."]).exits(3);
        assert!(has_image(&lab), "{model}");
        let stored =
            blobs::get(&Project::at(&lab.project).unwrap(), Hash::of(Picture::swatch([9, 9, 9])));
        assert!(stored.is_some());
        lab.crewbook(&["resume", "--limit", "turns=9"]).exits(0);
        assert!(has_image(&lab), "{model}");
    }
}

#[test]
fn an_image_is_shown_on_each_client() {
    on_each_client(|mut lab, _| {
        with_mock_up(&mut lab);
        lab.run_as("coder").exits(0);
        assert!(has_image(&lab));
    });
}

#[test]
fn a_model_that_cannot_see_is_told_so_and_a_damaged_image_is_not_sent() {
    let mut lab = on_wire("openai:deepseek-v4-pro");
    with_mock_up(&mut lab);
    lab.run_as("coder").exits(0);
    assert_has(&lab.results()[0], "cannot see images");
    assert!(!has_image(&lab));

    let mut lab = Lab::new();
    with_mock_up(&mut lab);
    lab.write("mock-up.png", &Picture::swatch([9, 9, 9])[..60]);
    lab.run_as("coder").exits(0);
    assert_has(&lab.results()[0], "the image is damaged");
    assert!(!has_image(&lab));
}
