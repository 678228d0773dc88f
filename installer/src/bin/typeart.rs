fn main() -> std::process::ExitCode {
    typeart_rs::carrier(include_bytes!(concat!(env!("OUT_DIR"), "/tree.tar.gz")))
}
