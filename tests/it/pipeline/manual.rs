//! Every `vramdex` command in the README and the manual runs, and prints the sample that the page shows.
//!
//! A command is an indented line, or a line that starts with `$ ` in a `console` block. The rest of that block is its
//! output, in which a line that ends in `…` stands for that line's remainder and any lines after it.

use std::fs;
use std::path::Path;

use vramdex::formats::gguf::GgmlType;
use walkdir::WalkDir;

use super::models::{gguf, small_hub};
use super::{SMALL_JOB, Workspace};

struct Example<'a> {
    arguments: &'a str,
    output: Vec<&'a str>,
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let mut examples = Vec::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        if let Some(arguments) = line.strip_prefix("$ vramdex ") {
            let output = lines.by_ref().take_while(|line| *line != "```").collect();
            examples.push(Example { arguments, output });
        } else if let Some(arguments) = line.strip_prefix("    vramdex ").or(line.strip_prefix("    cargo run -- ")) {
            let arguments = arguments.split(" #").next().unwrap();
            examples.push(Example { arguments, output: vec!["…"] });
        }
    }
    examples
}

fn matches(sample: &[&str], printed: &[&str]) -> bool {
    let (Some(expected), Some(line)) = (sample.first(), printed.first()) else {
        return printed.is_empty() && sample.iter().all(|expected| *expected == "…");
    };
    match expected.strip_suffix('…') {
        Some(start) => line.starts_with(start) && (1..=printed.len()).any(|n| matches(&sample[1..], &printed[n..])),
        None => expected == line && matches(&sample[1..], &printed[1..]),
    }
}

#[test]
#[cfg_attr(windows, ignore = "the samples have wrapped commands, which Windows does not get")]
fn the_commands_of_the_manual_print_their_samples() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = WalkDir::new(root.join("docs")).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));

    // This Hub lacks the models that the pages name, so they come from the starter list, as they do offline.
    let workspace = Workspace::new(small_hub());
    workspace.write_gguf("model.gguf", gguf(GgmlType::Q4_K));
    let mut samples = 0;
    // The README comes last, since its crawl would add this Hub's models to the lists in the guides.
    for path in pages.chain([root.join("README.md")]) {
        let page = fs::read_to_string(&path).unwrap();
        for Example { arguments, output } in examples(&page) {
            // Questions get the default job, as a reader's do. Builds get a small one, to be quick.
            let is_question = arguments.starts_with("fit") || arguments.starts_with("plan");
            workspace.write("job.toml", if is_question { "" } else { SMALL_JOB });
            if arguments.starts_with("diff ") {
                workspace.succeed("build");
            }
            let printed = workspace.succeed(arguments);
            let lines: Vec<_> = printed.lines().map(str::trim_end).collect();
            assert!(matches(&output, &lines), "{}: `vramdex {arguments}` now prints:\n{printed}", path.display());
            samples += usize::from(output.len() > 1);
        }
    }
    assert!(samples > 0, "no page shows a sample");
}
