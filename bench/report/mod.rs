//! Puts the results into docs/performance.md, and draws its chart.

mod chart;
mod section;
mod setup;

use std::fs;
use std::path::Path;

pub use section::{Goal, Section, count, number};

use crate::{Bench, workloads};

pub const MANUAL: &str = "docs";
/// For the page of any run that is not complete and standard, so that the manual's comes from one run.
pub const DRAFTS: &str = env!("CARGO_TARGET_TMPDIR");
pub const PAGE: &str = "performance.md";
const CHART: &str = "performance.svg";

/// No figure of an earlier run is kept.
pub fn write(directory: &str, bench: &Bench, sections: &[(&str, Section)]) {
    let mut page = fs::read_to_string(Path::new(MANUAL).join(PAGE)).unwrap();
    fill(&mut page, "machine", &setup::machine(bench));
    fill(&mut page, "peers", &setup::peers());
    for (name, _) in workloads::ALL {
        let section = sections.iter().find(|(measured, _)| measured == name);
        let text = section.map(|(_, section)| section.for_the_manual());
        fill(&mut page, name, text.as_deref().unwrap_or("This run did not measure it.\n"));
    }
    let panels: Vec<_> = sections.iter().flat_map(|(_, section)| &section.panels).collect();

    fs::create_dir_all(directory).unwrap();
    fs::write(Path::new(directory).join(PAGE), page).unwrap();
    fs::write(Path::new(directory).join(CHART), chart::draw(&panels)).unwrap();
}

/// Replaces what stands between `<!-- name -->` and `<!-- /name -->`, if the page has them.
fn fill(page: &mut String, name: &str, text: &str) {
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    if let Some((start, end)) = page.find(&open).zip(page.find(&close)) {
        page.replace_range(start + open.len()..end, &format!("\n\n{text}\n"));
    }
}
