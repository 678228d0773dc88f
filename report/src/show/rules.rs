//! A suppression file with a rule for each finding, as narrow as a rule can be.

use super::words;
use crate::{Finding, merge::Report};
use std::collections::BTreeSet;

pub fn file(report: &Report) -> String {
    let mut written = BTreeSet::new();
    let mut text = "version: 1\n".to_owned();
    for finding in &report.findings {
        let rule = rule(finding);
        if written.insert(rule.clone()) {
            text += &format!("\n# {}\n{rule}\n", words::printable(&finding.message));
        }
    }
    text
}

fn rule(finding: &Finding) -> String {
    let (field, name) = match (&finding.place.location, finding.place.stack.first()) {
        (Some(at), _) => ("file", words::line(at)),
        (None, Some(frame)) => match &frame.function {
            Some(function) => ("function", function.clone()),
            None => ("library", words::path(&frame.module)),
        },
        (None, None) => return finding.check.to_string(),
    };
    // A control character could end the line, and `#` could start a comment.
    let glob = glob::Pattern::escape(&name).replace(char::is_control, "?").replace('#', "[#]");
    let is_plain = glob.contains('.') && glob.chars().all(|c| c.is_alphanumeric() || "/._-+:".contains(c));
    let quote = if is_plain && glob.matches(':').count() <= 1 { "" } else { "\"" };
    format!("{}:{field}:{quote}{glob}{quote}", finding.check)
}
