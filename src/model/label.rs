//! Short names for variants, taken from file names. A label is never a source of facts.

use itertools::Itertools;

/// Publishers' marks that stand before a quantization's name.
const MARKS: [&str; 2] = ["UD", "i1"];

/// "Q4_K_M" for "Q4/Model.q4_k_m", or else the whole file name.
pub fn label(stem: &str) -> String {
    let name = stem.rsplit('/').next().unwrap_or(stem);
    let words = name.split(['-', '.']).collect_vec();
    let Some(at) = words.iter().rposition(|word| names_a_quantization(word)) else { return name.to_owned() };
    let mark = at.checked_sub(1).and_then(|before| MARKS.iter().find(|mark| mark.eq_ignore_ascii_case(words[before])));
    mark.into_iter().copied().chain([words[at].to_uppercase().as_str()]).join("-")
}

fn names_a_quantization(word: &str) -> bool {
    let word = word.to_uppercase();
    let bits_follow =
        |prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    ["Q", "IQ", "TQ", "F", "BF", "FP", "MXFP", "NVFP"].into_iter().any(bits_follow)
}

#[cfg(test)]
mod tests {
    #[test]
    fn labels() {
        for (stem, label) in [
            ("Qwen3-8B-Q4_K_M", "Q4_K_M"),
            ("Q2/model.q2_k", "Q2_K"),
            ("Model.i1-IQ2_M", "i1-IQ2_M"),
            ("Model-UD-Q4_K_XL", "UD-Q4_K_XL"),
            ("gpt-oss-20b-MXFP4_MOE", "MXFP4_MOE"),
            ("Falcon3-7B", "Falcon3-7B"),
        ] {
            assert_eq!(super::label(stem), label);
        }
    }
}
