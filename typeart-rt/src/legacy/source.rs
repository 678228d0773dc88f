//! Finds the source line of a return address, with the tools that TypeART asks for too.

use std::path::Path;
use std::process::{Command, Stdio};

use typeart_report::Place;
use typeart_rt_abi::Storage;

use crate::local;
use crate::registry::{self, Site};

/// Each prints the function on one line and `file:line` on the next.
const SYMBOLIZERS: [(&str, &[&str]); 3] = [
    ("llvm-symbolizer", &["--output-style=GNU"]),
    ("llvm-symbolizer-22", &["--output-style=GNU"]),
    ("addr2line", &["-f", "-C"]),
];

/// A local variable is announced wherever the optimiser has left its start, but its place is its declaration.
pub fn remember_declaration(site: &Site) {
    if site.facts.storage == Storage::Stack && site.facts.place.line > 0 {
        let (address, place) = (site.return_address(), site.facts.place);
        local::enter(|_| registry::with(|registry| registry.legacy.declarations.insert(address, place)));
    }
}

/// The file, the function and the line.
pub fn locate(return_address: usize) -> Option<[String; 3]> {
    let [file, function, line] = symbolize(return_address)?;
    let declared =
        local::enter(|_| registry::with(|registry| registry.legacy.declarations.get(&return_address).copied()));
    Some(match declared.flatten() {
        Some(place) if Path::new(&file).ends_with(place.file.text()) => [file, function, place.line.to_string()],
        Some(place) => [place.file.text().to_owned(), function, place.line.to_string()],
        None => [file, function, line],
    })
}

fn symbolize(return_address: usize) -> Option<[String; 3]> {
    let frame = Place::call(return_address).stack.pop()?;
    SYMBOLIZERS.iter().find_map(|(program, options)| {
        let mut command = Command::new(program);
        command.args(*options).args(["-e", &frame.module, &format!("{:#x}", frame.address)]);
        let mut child = command
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let output = child.stdout.take().map(std::io::read_to_string);
        // The program may ignore SIGCHLD or reap the child itself.
        let _ = child.wait();
        parse(&output?.ok()?)
    })
}

fn parse(output: &str) -> Option<[String; 3]> {
    let mut lines = output.lines();
    let (function, place) = (lines.next()?, lines.next()?);
    let (file, line) = place.split(" (discriminator ").next()?.rsplit_once(':')?;
    Some([file, function, line].map(str::to_owned))
}
